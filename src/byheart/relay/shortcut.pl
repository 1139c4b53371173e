#!perl
# Given `PROGRAM hook CLIENT`, passes the payload to a running daemon without starting Python,
# which is most of what an agent would wait for. Whatever goes wrong, PROGRAM answers instead.
# It loads no module, since one would take as long as all the rest.

my @hook = @ARGV;
my ($INPUT_SECONDS, $POLL_SECONDS, $ANSWER_SECONDS) = (2, 0.05, 4);  # as in relay/hook.py

# PROGRAM finds the daemon, and leaves a link to it under a name that stands for these surroundings.
my @settings = sort grep /^(?:BYHEART_|AIVM_|MCP_|HF_|HOME$|PWD$)/, keys %ENV;
my $surroundings = join "\0", $hook[0], (stat $hook[0])[1, 9], @settings, @ENV{@settings};
my $digest = 0;
$digest = ($digest * 65599 + $_) % 4294967291 for unpack 'W*', $surroundings;
my $folder = "/tmp/byheart-$<";
my $link = "$folder/$digest.link";
push @hook, $digest;

my ($mode, $owner) = (lstat $folder)[2, 4];
my $is_private = -d _ && $owner == $< && !($mode & 077);
unless ($is_private && -S $link) {
    exec @hook;
    exit 1;
}

binmode $_ for *STDIN, *STDOUT;
$SIG{PIPE} = 'IGNORE';
my $payload = read_payload();
my $started = time;
if (defined(my $output = ask_daemon())) {
    print $output;
    exit 0;
}
open my $program, '|-', @hook, $started or exit 1;
binmode $program;
print $program $payload;
close $program;
exit 0;

# Some clients leave standard input open, with or without writing to it.
sub read_payload {
    my ($data, $give_up) = ('', time + $INPUT_SECONDS);
    while (time <= $give_up) {
        if (select(my $input = "\1", undef, undef, $POLL_SECONDS) > 0) {
            sysread STDIN, $data, 1 << 16, length $data or last;
        }
        elsif ($data =~ /\}\s*\z/) {
            last;
        }
    }
    return $data;
}

# Sends a `ShortcutRequest` of relay/messages.py, in the format of the module `marshal`.
sub ask_daemon {
    my %fields = (
        client => $hook[2], payload => $payload, folder => $ENV{PWD}, zone => $ENV{TZ},
        deadline => $started + $ANSWER_SECONDS,
    );
    my @items = (u => 'kind', u => 'shortcut', map { (u => $_, s => $fields{$_}) } keys %fields);
    my $request = '{' . pack('(a V/a)*', @items) . '0';  # a dict, of str (u) and bytes (s)
    my $reply = eval {
        local $SIG{ALRM} = sub { die };
        alarm $ANSWER_SECONDS;
        my ($AF_UNIX, $SOCK_STREAM) = (1, 1);
        socket my $daemon, $AF_UNIX, $SOCK_STREAM, 0 or die;
        # The address starts with its length on macOS and the BSDs.
        my $family = $^O eq 'linux' ? pack('S', $AF_UNIX) : pack('C C', 106, $AF_UNIX);
        connect $daemon, $family . pack('Z104', $link) or die;
        binmode $daemon;
        select((select($daemon), $| = 1)[0]);  # or the request would wait in a buffer
        print $daemon pack('N/a', $request) or die;
        local $/;
        <$daemon>;
    };
    alarm 0;
    return $reply =~ /\Aanswer:(.*):end\z/s ? $1 : undef;
}
