"""Ways to write a secret, ordinary lines that look like them, and how well masking parts them.

Values are drawn from a seed, so no line here is a credential. `«a32»` stands for 32 letters and
digits; `ALPHABETS` has the other letters. Run this file to print the scores.
"""

import base64
import random
import re
import string
import uuid

from byheart.memory.secrets import mask_secrets

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "p": string.ascii_letters + string.digits + "!@#$%^&*()-_=+[]{}<>?~.,:;",
    "s": string.ascii_letters + string.digits + "!#%^*-_+",  # needs no quotes
    "t": string.ascii_letters + string.digits + "-_",
    "u": string.ascii_uppercase + "234567",
}
DRAWS = 20


def lines(text):
    return [line.replace("⏎", "\n") for line in text.strip().splitlines()]


SHAPES = lines(r"""
- name: DB_PASSWORD⏎  value: «s14»
- name: API_TOKEN⏎  value: "«a32»"
{"name": "SMTP_PASSWORD", "value": "«p16»"}
{"key": "client_secret", "value": "«t34»"}
{"ParameterKey": "DBPassword", "ParameterValue": "«w»"}
<add key="ApiKey" value="«h32»" />
<property name="password" value="«w»"/>
<name>fs.s3a.secret.key</name>⏎<value>«b30»</value>
os.getenv("DB_PASSWORD", "«s12»")
os.environ.setdefault('SECRET_KEY', '«p50»')
os.environ["API_TOKEN"] = "«a30»"
process.env.JWT_SECRET || '«a24»'
const key = process.env.API_KEY ?? "«h32»";
ENV.fetch("REDIS_PASSWORD") { "«a16»" }
define('DB_PASSWORD', '«p14»');
props.put("sasl.password", "«w»");
req.Header.Set("X-Api-Key", "«h32»")
config.setPassword("«p12»");
HTTPBasicAuth("deploy", "«s14»")
requests.get(url, auth=("ci", "«w»"))
smtp.login("bot@corp.invalid", "«s16»")
DriverManager.getConnection(url, "app", "«w»")
password: ${DB_PASSWORD:-«a14»}
variable "db_password" {⏎  default = "«s16»"⏎}
| DB_PASSWORD | «s14» |
ENV API_SECRET «a28»
setx API_KEY "«h32»"
$env:DB_PASSWORD = "«p14»"
ConvertTo-SecureString "«p14»" -AsPlainText -Force
docker login -u deploy -p «s14» registry.invalid
podman login quay.invalid -u bot -p '«p16»'
helm registry login reg.invalid --username ci --password «s14»
echo "«a24»" | docker login -u ci --password-stdin
az login --service-principal -u «i0» -p «t34» --tenant corp
redis-cli -h cache -a «s16» ping
redis-server --requirepass «a20»
requirepass «a24»
mongosh -u admin -p «w» --authenticationDatabase admin
mongodump --host db -u backup -p '«p14»'
sqlcmd -S db -U sa -P '«p14»'
sqlplus scott/«w»@orcl
mysqldump -uroot -p'«p14»' shop
cqlsh db -u cassandra -p «w»
ldapsearch -x -D cn=admin -w «s12» -b dc=corp
smbclient //nas/share -U kim%«w»
sshpass -p '«p12»' ssh root@box
htpasswd -b .htpasswd admin «s12»
keytool -list -keystore app.jks -storepass «w»
openssl pkcs12 -export -passout pass:«s12»
rabbitmqctl add_user worker «a16»
echo 'deploy:«s12»' | chpasswd
gh secret set DEPLOY_TOKEN --body "«a32»"
aws configure set aws_secret_access_key «b30»
aws ssm put-parameter --name /prod/db/password --value «s16»
kubectl create secret generic db --from-literal=password='«p14»'
npm config set //registry.invalid/:_authToken «i»
vault login «a26»
wget --http-password=«s12» https://files.invalid/a
curl -u ci:«a20» https://ci.invalid/job
CREATE USER app WITH PASSWORD '«p14»';
ALTER USER 'root'@'%' IDENTIFIED BY '«p14»';
CREATE USER kim IDENTIFIED WITH sha256_password BY '«w»'
app:«s14»@tcp(db:3306)/app
root:«w»@unix(/tmp/mysql.sock)/shop
connect with admin:«a14»@db.corp.invalid:5432/main
db.corp.invalid:5432:shop:app:«a16»
jdbc:oracle:thin:billing/«w»@//ora:1521/prod
jdbc:postgresql://db/app?user=app&password=«a14»
Server=db;User Id=sa;Password=«s14»;Encrypt=true
host=db user=app password=«s14» sslmode=require
AccountName=logs;AccountKey=«b64»;EndpointSuffix=core.invalid
Endpoint=sb://bus.invalid/;SharedAccessKeyName=root;SharedAccessKey=«b32»
mongodb+srv://app:«a16»@cluster0.invalid/shop
machine api.invalid login kim password «a18»
JWT_KEY=«b32»
APP_KEY=base64:«b32»
ENCRYPTION_KEY: «b32»
FERNET_KEY = b'«t43»='
PrivateKey = «b32»
PresharedKey = «b32»
client-key-data: «b120»
"auths": {"reg.invalid": {"auth": "«b24»"}}
_auth=«b24»
HMAC_KEY=«h64»
AUTH_SALT='«p40»'
psk="«w»"
kind: Secret⏎data:⏎  db-url: «b36»
Cookie: sessionid=«l32»; theme=dark
Set-Cookie: connect.sid=s%3A«t32».«a43»; Path=/; HttpOnly
curl -b 'JSESSIONID=«h32»' https://app.invalid
curl -H 'cookie: lang=en; _app_session=«a48»' https://app.invalid
PHPSESSID=«l26»
cookies={"remember_me": "«a40»"}
DB_PASSWORD=«p16»
export ADMIN_PASSWORD='«p20»'
MYSQL_PWD=«p12»
SMTP_PASS=«p16»
password: «p16»
spring.datasource.password=«p16»
password = «p18»
SECRET_KEY=«p50»
"password": "«p16»"
  POSTGRES_PASSWORD: «p14»
the password is «p14»
Use the login kim / «w» for staging
credentials: admin:«w»
username kim, pw «w»
Das Passwort lautet «w»
le mot de passe est «w»
パスワードは«w»です
use key «h32».«a16» for the gateway
here is the api key: «a40»
my token is «h40»
X-Auth-Token: «h32»
PRIVATE-TOKEN: «a20»
Authorization: Basic «b24»
Authorization: «a40»
https://maps.invalid/api?key=«a32»&q=cafe
https://fn.invalid/api/run?code=«t54»==
otpauth://totp/Corp:kim?secret=«u32»&issuer=Corp
SENTRY_DSN=https://«h32»@o1.ingest.invalid/2
pushed with ghp_«a36».
see (glpat-«t20»)
AKIA«u16» is the old one
xoxb-«d12»-«d12»-«a24»
sk-proj-«t80»
dp.pt.«a43», for CI
pscale_pw_«t43»
PMAK-«h24»-«h34»
rubygems_«h48»
xkeysib-«h64»-«a16»
oc login with sha256~«t43»
«a14».atlasv1.«a66»
shppa_«h32»
dt0c01.«u24».«u64»
sq0atp-«t22»
glc_«b48»
LTAI«a20»
«a3»8Q~«a34»
pnu_«a36»
SK«h32»
NRAK-«u27»
re_«a8»_«a24»
tvly-«a32»
lsv2_pt_«h32»_«h10»
""")

ORDINARY = lines(r"""
Start mysql, then run find . -name x -print
Set REQUIRE_PASSWORD=always
verification failed: token expired
Error: "token": "expired"
SSH_ASKPASS=/usr/bin/ksshaskpass
ALLOW_EMPTY_PASSWORD=yes
USE_PASSWORD=never
SHOW_PASSWORD=toggle
password: minimum 12 characters
password: bcrypt
PASSWORD_MIN_LENGTH=12
RESET_PASSWORD=/account/reset
FORGOT_PASSWORD = "forgot-password"
CHANGE_PASSWORD: 'user/changePassword'
{"password": "Mot de passe"}
{"password": "Enter a password"}
{"password": ["This field may not be blank."]}
password = request.form["password"]
password = hash_password(raw2)
PASSWORD=os.environ["PW"]
DB_PASSWORD=$(cat /run/secrets/db)
DB_PASSWORD=${DB_PASSWORD:?missing}
DB_PASSWORD=<your-password>
password = base64.b64decode(blob)
password: z.string().min(8),
password: Optional[str] = None
password = models.CharField(max_length=128)
password: !vault |
password: "{{ vault_db_password }}"
Password: ********
- name: DB_PASSWORD⏎  valueFrom:⏎    secretKeyRef:
- name: DB_HOST⏎  value: db01.corp.invalid
- name: TOKEN_TTL⏎  value: "3600"
- name: Check password⏎  run: pytest tests/test_login2.py
{"name": "password", "type": "string"}
{"name": "token", "value": ""}
<input name="password" type="password" value="">
os.getenv("DB_PASSWORD", "")
os.getenv("TOKEN_URL", "https://auth.invalid/v2/token")
fields = ("username", "password", "email2")
required = ["api_key", "base_url"]
("password", "password_confirmation")
t("password", "Password")
getField("token", "X-Amz-Security-Token")
login(username, password)
page.fill("#password", password)
| password | varchar(255) | not null |
| API_KEY | The key for the gateway |
| token | 4096 |
docker run -p 8080:80 nginx
docker login -u deploy --password-stdin
docker login -u ci -p $REGISTRY_PASSWORD
docker login && docker run -p 5432:5432 postgres16
redis-cli -h cache -p 6379 ping
redis-cli -a "$REDIS_PASSWORD" info
psql -h db -p 5432 -U app
mysql -h db -P 3306 -u root -p
mysql is slow; cp -pr data backup2
mongosh --port 27017 --eval 'db.stats()'
mkdir -p build/v2 && ssh -p 2222 box
git log -p HEAD~3
vault login -method=oidc
az login --use-device-code
gh secret set DEPLOY_TOKEN < token.txt
kubectl get secret db-creds-v2 -o yaml
kubectl create secret generic app-tls2 --from-file=tls.key
ALTER USER app WITH PASSWORD NULL;
Users are identified by 'email' alone.
git@github.invalid:corp/app.git
scp a.txt deploy@web01:/srv/app
image: postgres:16@sha256:«h64»
mailto:kim2@corp.invalid
npm:react18@latest
user:password@tcp(localhost:3306)/dbname
12:30:45:123:INFO
src/app.py:120:14:error:E501
aa:bb:cc:12:34:56
arn:aws:secretsmanager:eu-west-1:«d12»:secret:prod/db-«a6»
PublicKey = «b32»
"integrity": "sha512-«b64»"
ssh-ed25519 AAAAC3Nza«a59» kim@laptop
The host key fingerprint is SHA256:«a43»
CACHE_KEY=«h32»
cache key: v2-deps-«h40»
key: «h40»
Idempotency-Key: «i»
STRIPE_PUBLISHABLE_KEY=pk_test_«a24»
gpg --recv-key «h40»
<li key="item-42">
key = f"user:{user_id}:v2"
PARTITION_KEY=tenant2024
The primary key is order_id2
Press the key Ctrl+Shift+F12
S3 key: exports/2026/01/report-v2.csv
ssh_key: ~/.ssh/id_ed25519
signing_key = load_pem(path2)
api_key: str | None = None
API_KEY=sk-...
the API key is read from OPENAI_API_KEY
Cookie: theme=dark; lang=en-GB
Set-Cookie: session=; Max-Age=0
Cookie: session=<id>
The session cookie is HttpOnly and SameSite=Lax.
session_id: «i»
Resume session «i» tomorrow
commit «h40» fixes the token refresh
toolu_01«a22» returned an error
request id req_«a24» failed
customer cus_«a14» was charged twice
nextPageToken: «a24»
max_tokens: 8192
token: 15,203 of 200,000
token = lexer.next_token()
TOKEN=IDENTIFIER
tokenizer: cl100k_base
The token is valid for 15min.
The token is RS256-signed.
Unexpected token '<' at position 0
auth: oauth2-proxy
auth = ("user", "pass")
credentials: 'same-origin'
secret: my-app-tls
secretName: wildcard-2026
existingSecret: postgres-credentials
The secret is rotated every 90days
--- PASS: TestLogin2FA (0.01s)
pass 2/3 done, 41 pass, 0 fail
salt = os.urandom(16)
https://github.invalid/corp/app/commit/«h40»
https://docs.invalid/d/«t44»/edit
https://app.invalid/errors?code=E_TIMEOUT_504
registry.invalid/api-«h40»
npm_config_cache_directory_override=1
hf_hub_download_with_retries_v2(repo)
Asia/Kolkata and ASIAPACIFIC
settings.DATABASE_CONNECTION_POOL2.maximumIdleConnections
login page / signup2 page
Authorization: required for /v2/admin
""")


def fill(template, seed):
    """The text, and the values in it that are secret. `«i0»` is an id that is not."""
    draw, secrets = random.Random(f"{seed} {template}"), []

    def value(slot):
        kind, length = slot[1], int(slot[2] or 0)
        if kind == "b":
            made = base64.b64encode(draw.randbytes(length)).decode()
        elif kind == "i":
            made = str(uuid.UUID(bytes=draw.randbytes(16), version=4))
        elif kind == "w":  # as people choose them
            word = draw.choice(["Winter", "tiger", "Marzipan", "bluefox", "R0cket"])
            made = word + str(draw.randrange(10, 9999)) + draw.choice(["", "!", "x"])
        else:
            made = "".join(draw.choices(ALPHABETS[kind], k=length))
        if slot[2] != "0":
            secrets.append(made)
        return made

    return re.sub(r"«([a-z])(\d*)»", value, template), secrets


def leaks(template):
    """Each draw of which five secret characters in a row are left."""
    for seed in range(DRAWS):
        text, secrets = fill(template, seed)
        masked = mask_secrets(text)[0]
        parts = (one[at : at + 5] for one in secrets for at in range(len(one) - 4))
        if any(part in masked and part not in template for part in parts):
            yield text, masked


def changes(template):
    for seed in range(DRAWS if "«" in template else 1):
        text, _ = fill(template, seed)
        if (masked := mask_secrets(text)[0]) != text:
            yield text, masked


def halves(templates):
    """The half to tune on, and the half held out."""
    shuffled = random.Random(14).sample(templates, len(templates))
    return shuffled[::2], shuffled[1::2]
