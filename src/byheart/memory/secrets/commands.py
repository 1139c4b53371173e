"""Passwords that a command takes by a short option or by position, so that nothing names them."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, zip_longest
from typing import NamedTuple

from byheart.memory.secrets.values import Finding, is_literal, looks_made_up, pattern


class Command(NamedTuple):
    programs: str
    """The words that start it, in lower case. Commas part the alternatives."""
    option: str = ""
    """A pattern for the option whose value is the password."""
    argument: str = ""
    """A pattern for an argument that holds the password, in its one group."""
    position: int = 0
    """Which of the arguments that are no options is the password. -1 is the last."""


_JOINED = r"""-p["']?(.{4,}?)["']?"""
COMMANDS = (
    Command("mysql,mysqldump,mysqladmin,mysqlsh,mysqlimport,mysqlcheck", argument=_JOINED),
    Command("mariadb,mariadb-dump,mariadb-admin,7z,7za,unrar", argument=_JOINED),
    Command("sshpass", "-p", _JOINED),
    Command("docker login,podman login,buildah login,skopeo login,nerdctl login", "-p"),
    Command("oras login,registry login,az login,oc login,cf login,twine upload", "-p"),
    Command("mongo,mongosh,mongodump,mongorestore,mongoexport,mongoimport", "-p"),
    Command("cqlsh,cypher-shell,couchbase-cli,rabbitmqadmin,xfreerdp", "-p", r"/p:(.+)"),
    Command("sqlcmd,bcp,isql,mosquitto_pub,mosquitto_sub,ipmitool,zip,unzip", "-P"),
    Command("redis-cli,valkey-cli,redis-benchmark", "-a"),
    Command("ldapsearch,ldapadd,ldapmodify,ldapwhoami,add-generic-password", "-w"),
    Command("openssl", "-k", r"pass:(.+)"),
    Command("sqlplus,expdp,impdp", argument=r"""[\w=]+/"?([^@"]+)"?(?:@.*)?"""),
    Command("smbclient,rpcclient", argument=r"[\w\\/.=@-]+%(.+)"),
    Command("ssh-keygen", "-[NP]"),
    Command("lftp", argument=r"[\w.@-]+,(.+)"),
    Command("htpasswd,mc alias set,net use", position=-1),
    Command("rabbitmqctl add_user,rabbitmqctl change_password,net user,wpa_passphrase", position=2),
    Command("vault login,operator unseal,add-authtoken,convertto-securestring", position=1),
)

_BY_PROGRAM = {name: command for command in COMMANDS for name in command.programs.split(",")}
_PROGRAM = rf"(?<![\w-])({'|'.join(_BY_PROGRAM)})(?:\.exe)?(?=[ \t])"
_ARGUMENT = (
    r"""(?:[ \t]|\\\r?\n)++(?![|&;#<>]{1,2}\s)"""
    r"""((?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|\[secret: [\w ]++\]"""
    r"""|(?!(?<!\\)\\[nr\r\n])[^\s"'`])++)"""
)
_MOST_ARGUMENTS = 30
_MOST_OPERANDS_IN_A_ROW = 4


def find(text: str, lowered: str) -> Iterator[Finding]:
    if not any(name in lowered for name in _BY_PROGRAM):
        return
    starts = list(pattern(_PROGRAM).finditer(lowered))
    for start, following in zip_longest(starts, starts[1:]):
        # Each stretch is read once, however many programs a line names.
        end = following.end() if following else len(text)
        arguments = list(islice(_read_arguments(text, start.end(), end), _MOST_ARGUMENTS))
        for begin, value in _find_passwords(_BY_PROGRAM[start[1]], arguments):
            if len(value) >= 3 and is_literal(value) and not pattern(r"\d+:\d").match(value):
                yield begin, begin + len(value), "password"


def _read_arguments(text: str, position: int, end: int) -> Iterator[re.Match[str]]:
    """Up to the end of the command, or to where it turns out to be a sentence."""
    operands = 0
    while argument := pattern(_ARGUMENT).match(text, position, end):
        operands = 0 if argument[1].startswith("-") else operands + 1
        if operands > _MOST_OPERANDS_IN_A_ROW or argument[1] in ("then", "and", "find"):
            return
        yield argument
        if argument[1].endswith((",", ";", ".")):
            return
        position = argument.end()


def _find_passwords(command: Command, arguments: list[re.Match[str]]) -> Iterator[tuple[int, str]]:
    if command.option:
        for option, argument in pairwise(arguments):
            if pattern(command.option).fullmatch(option[1]):
                start, value = _unquote(argument)
                if not pattern(r"--?[a-zA-Z][a-z-]*(?:=.*)?|\d{1,5}|[a-z]{1,4}").fullmatch(value):
                    yield start, value
                break  # a later one belongs to the program that this one runs
    if command.argument:
        for start, value in map(_unquote, arguments):
            if held := pattern(command.argument).fullmatch(value):
                if not pattern(r"-p(?:rint|assword|ort|rotocol)\b.*").fullmatch(value):
                    yield start + held.start(1), held[1]
                break
    if command.position:
        operands = [one for one in arguments if not pattern(r"-[a-zA-Z-]+(?:=.*)?$").match(one[1])]
        chosen = operands[-1:] if command.position < 0 else operands[command.position - 1 :][:1]
        for start, value in map(_unquote, chosen):
            if looks_made_up(value, 8):
                yield start, value


def _unquote(argument: re.Match[str]) -> tuple[int, str]:
    start, value = argument.start(1), argument[1].rstrip(",;.")
    return (start + 1, value[1:-1]) if value[:1] in ("'", '"') else (start, value)
