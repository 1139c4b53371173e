"""Ways to write a secret, ordinary lines that look like them, and how well masking parts them.

Values are drawn from a seed, so no line here is a credential. `«a32»` stands for 32 letters and
digits; `ALPHABETS` has the other letters.
"""

import base64
import random
import re
import string
import uuid

from byheart.text.secrets import mask_secrets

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
env:⏎  - name: GF_SECURITY_ADMIN_PASSWORD⏎    value: '«p16»'
{ name: 'STRIPE_WEBHOOK_SECRET', value: '«a32»' },
<Parameter name="jdbc.password" value="«s12»" override="false"/>
<entry key="mail.password">«s14»</entry>
System.setProperty("javax.net.ssl.trustStorePassword", "«w»");
viper.SetDefault("auth.token", "«a32»")
env('MAIL_PASSWORD', '«a16»'),
config("SECRET_KEY", default="«p40»")
new NetworkCredential("svc_backup", "«p14»")
amqp.PlainAuth{Username: "app", Password: "«p14»"}
:password => '«p12»',
let apiSecret: String = "«a40»"
private static final String DB_PASS = "«p12»";
#define WIFI_PASSWORD "«w»"
const char* password = "«w»";
docker run -e MYSQL_ROOT_PASSWORD=«s16» -d mysql:8
docker exec -it db mysql -u root -p«s12» -e 'show tables'
docker login ghcr.invalid --username kim -p "«a36»"
helm install pg bitnami/postgresql --set auth.postgresPassword=«s14»
PGPASSWORD='«p16»' pg_dump -h db app
clickhouse-client --user default --password '«p14»'
influx setup --token «t86»== --org corp
mongorestore -u root -p «s14» dump/
mosquitto_sub -h broker -u sensor -P «w» -t '#'
redis-cli -u redis://default:«a32»@cache.invalid:6380
AUTH «a32»
twine upload -u ci -p «a24» dist/*
mvn deploy -Dgpg.passphrase=«s16»
terraform apply -var 'db_password=«s16»'
ansible-playbook site.yml -e "ansible_become_pass=«w»"
nmcli dev wifi connect Office password «w»
net use Z: \\nas\share /user:kim «w»
heroku config:set SESSION_SECRET=«h64»
dotnet user-secrets set "Db:Password" "«p14»"
vault kv put secret/app password=«s16»
ALTER ROLE reporting PASSWORD '«s16»';
CREATE LOGIN etl WITH PASSWORD = '«p16»';
db.createUser({user: "app", pwd: "«p14»", roles: []})
DSN="billing:«a18»@tcp(10.0.3.7:3306)/billing?parseTime=true"
proxy is kim:«a12»@proxy.corp.invalid:3128
DRIVER={ODBC Driver 18};UID=etl;PWD=«a16»;
cache.invalid:6380,password=«b32»,ssl=True
sasl.jaas.config=PlainLoginModule required username="app" password="«b48»";
smtp://mailer%40corp.invalid:«a20»@smtp.invalid:587
NEXTAUTH_SECRET="«b32»"
RAILS_MASTER_KEY=«h32»
COOKIE_SIGNING_KEY=«b48»
encrypt = "«b32»"
"dataKey": "«b32»"
secret_key_base: «h128»
MNEMONIC_PRIVATE_KEY=0x«h64»
Cookie: csrftoken=«a32»; sessionid=«l32»
set-cookie: __Secure-next-auth.session-token=«t80»; Secure
curl --cookie "auth=«a40»" https://app.invalid
wget --header="Ocp-Apim-Subscription-Key: «h32»" https://api.invalid
Proxy-Authorization: Basic «b18»
grant_type=refresh_token&refresh_token=«t48»&client_id=web
REDIS_PASSWORD=«p24»
ldap_bind_password: "«p20»"
keystorePassword=«p12»
The admin password was reset to «s14» yesterday.
sudo pw: «w»
you can log in as admin with password «w»
try this token: «a36»
github_pat_«a22»_«a59» expired
hf_«a34»
lin_api_«a40»
dop_v1_«h64»
HRKU-AA«t58»
whsec_«a32»
{"Name": "RDS_PASSWORD", "Value": "«p18»", "Type": "SecureString"}
- key: WEBHOOK_TOKEN⏎  value: «a24»
<setting name="SmtpPassword" serializeAs="String"><value>«s12»</value></setting>
<server><id>nexus</id><password>«p12»</password></server>
Environment="GRAFANA_TOKEN=«a40»"
os.Setenv("DB_PASSWORD", "«w»")
monkeypatch.setenv("SERVICE_API_KEY", "«h32»")
System.getenv().getOrDefault("KAFKA_SECRET", "«a32»")
@Value("${jwt.secret:«a40»}")
cfg.get('db', 'password', fallback='«s14»')
jwt.sign(payload, '«a32»')
Fernet(b"«t43»=")
client = Client(api_key="«t40»")
ftp.login(user="kim", passwd="«w»")
new PDO($dsn, 'shop', '«s14»');
$db_pass = '«p14»';
.basic_auth("kim", Some("«s14»"))
'PASSWORD': '«p20»',
signingConfig { storePassword "«w»" }
local secret = "«a28»"
set -x OPENWEATHER_KEY «h32»
API_KEY_STAGING_EU=«a32»
DB_PASSWORD_REPLICA=«s16»
ARG NPM_TOKEN=«i»
mariadb -h db -uapp -p«a12» app
psql "host=db password='«p14»' dbname=app"
psql postgresql://app:«s14»@db:5432/app
mongo admin -u root -p '«p16»'
valkey-cli --pass «a20» dbsize
redis-cli -p 6380 --no-auth-warning -a '«p16»'
neo4j-admin dbms set-initial-password «w»
skopeo copy --dest-creds ci:«a24» dir:. docker://reg.invalid/a
oc login https://api.invalid:6443 -u kubeadmin -p «a5»-«a5»-«a5»-«a5»
kubectl create secret docker-registry reg --docker-password=«a24»
nuget push a.nupkg -ApiKey «l46»
cargo login «a35»
kubeadm join 10.0.0.1:6443 --token «l6».«l16»
gitlab-runner register --registration-token «a20»
gpg --batch --passphrase '«p16»' -d a.gpg
ssh-keygen -t ed25519 -N "«s16»" -f deploy
curl --user 'elastic:«s20»' localhost:9200
http -a kim:«w» api.invalid/me
SET PASSWORD FOR 'app'@'%' = '«s16»';
GRANT ALL ON shop.* TO 'app'@'%' IDENTIFIED BY "«w»";
sql.Open("mysql", "root:«p12»@tcp(127.0.0.1)/test")
Data Source=ora;User ID=hr;Password=«w»;
localhost:5432:*:postgres:«s14»
git clone https://oauth2:«t26»@git.invalid/a.git
TOKEN_SIGNING_KEY="«b64»"
"privateKey": "«b32»"
DB_ENCRYPTION_KEY=«b24»
aesKey := "«a32»"
tls.key: «b200»
SESSION_KEY: «b32»
Cookie: _ga=GA1.2.3; auth_token=«h40»
Set-Cookie: laravel_session=«a40»; httponly
-H 'Cookie: sid=«i»'
x-goog-api-key: «t39»
wss://rt.invalid/socket?apikey=«a32»&v=2
ADMIN_PASS="«p12»"
MINIO_ROOT_PASSWORD: «p20»
rootpw «s14»
mail.smtp.password = «p14»
wifi password: «w»
The root password on the new box is «s16»
Here are the creds: deploy / «s14»
The key I got from support is «a32», can you add it?
sk-ant-api03-«t93»AA
glptt-«h40»
AKCp«a69»
shpat_«h32» works
ntn_«d11»«a35»
- name: RABBITMQ_DEFAULT_PASS⏎  value: "«p14»"
{"name":"DATADOG_API_KEY","value":"«h32»"}
ParameterKey=MasterUserPassword,ParameterValue=«a16»
<param name="apiToken" value="«a32»"/>
<key>APIKey</key>⏎<string>«a32»</string>
os.environ.get("ADMIN_PASSWORD", "«w»")
System.get_env("SECRET_KEY_BASE") || "«b48»"
Deno.env.get("HOOK_SECRET") ?? "«t32»"
builder.Configuration["Jwt:Key"] = "«a40»";
conn = pymysql.connect("db", "app", "«s14»", "shop")
redis.Redis(host="cache", password="«p16»")
new Stripe('sk_test_«a24»')
req.SetBasicAuth("admin", "«w»")
createHmac('sha256', '«a32»')
ssh.connect(host, username='pi', password='«w»')
val token = "«a36»"
my $passwd = '«p12»';
dataSource.setPassword("«w»");
"client_secret":"«t40»"
credentials = { accessKey = "«u20»", secretKey = "«b30»" }
export TF_VAR_admin_password=«s18»
set DB_PASS=«w»
make deploy TOKEN=«a32»
CI_DEPLOY_PASSWORD: «a20»
mysqladmin -u root password '«s14»'
mysql --user=app --password=«p14» shop
mongoexport --username=ro --password=«a16» -c users
redis-cli -a «h32» --tls
sqlcmd -S tcp:db,1433 -U etl -P «s16» -Q "select 1"
pg_restore -d postgres://kim:«w»@localhost/dev a.dump
docker login -u AWS -p «b120» ecr.invalid
docker login --password «s16» --username kim
buildah login -u kim -p «w» quay.invalid
npm config set _password=«b18»
poetry config pypi-token.corp «a40»
ldapmodify -D cn=root -w '«p12»' -f a.ldif
7z x backup.7z -p«s12»
argocd login cd.invalid --username admin --password «a16»
doctl auth init -t «h64» --access-token «h64»
tailscale up --authkey=«a40»
CREATE ROLE ro LOGIN ENCRYPTED PASSWORD '«p16»';
CHANGE MASTER TO MASTER_USER='repl', MASTER_PASSWORD='«s14»';
DB_DSN=shop:«s16»@tcp(mysql:3306)/shop
ftp kim:«w»@files.corp.invalid/in
jdbc:sqlserver://db;user=sa;password=«s14»;
Host=pg;Username=app;Password=«a20»
nats://svc:«t24»@nats.invalid:4222
CSRF_KEY=«b32»
encryptionKey: '«b32»'
"masterKey": "«b64»"
WG_PRIVATE_KEY=«b32»
secretbox key «b32»
.dockerconfigjson: «b150»
cookie: PHPSESSID=«h32»; path=/
Cookie: wordpress_logged_in_ab=kim%7C«d10»%7C«a43»
Set-Cookie: token=«t40»; Secure
X-Vault-Token: «a28»
curl -H "apikey: «a40»" https://api.invalid
https://ci.invalid/hook?token=«h32»&ref=main
LDAP_ADMIN_PASSWORD=«p18»
db.password=«p14»
password: '«p24»'
Temporary password: «p12»
user: kim pass: «w»
my password's «w», don't share it
I rotated the secret, the new one is «a32»
API key for the sandbox → «a40»
gho_«a36»
AIza«t35»
npm_«a36»
pul-«h40»
sntryu_«h64»
  - name: KEYCLOAK_ADMIN_PASSWORD⏎    value: «w»
[{"key":"authToken","value":"«a40»","enabled":true}]
set {⏎  name  = "auth.password"⏎  value = "«s16»"⏎}
<env-entry name="db.password" value="«p12»"/>
name=SLACK_SIGNING_SECRET value=«h32»
getenv('DB_PASS') ?: '«w»'
env.str("EMAIL_HOST_PASSWORD", "«a16»")
ENV['API_SECRET'] ||= '«h40»'
conf.set("fs.azure.account.key", "«b64»")
xhr.setRequestHeader('X-Access-Token', '«a32»');
new Sequelize('shop', 'app', '«s16»', opts)
GraphDatabase.driver(uri, auth=("neo4j", "«a20»"))
imap.login('kim', '«w»')
WiFi.begin("Office", "«s14»");
app.secret_key = '«p24»'
app.config['JWT_SECRET_KEY'] = "«t32»"
Password = "«p14»",
static let apiKey = "«h32»"
final token = '«a48»';
session({ secret: '«s20»', resave: false })
PASSWORD="«p18»" ./migrate.sh
docker run -e "SA_PASSWORD=«p14»" mssql
docker build --build-arg GIT_TOKEN=«a40» .
./gradlew publish -PrepoPassword=«s14»
mysql -hdb -uapp -p"«p12»"
mysqldump -u backup --password='«p16»' shop
mongosh "mongodb://db/app" --username app -p «s16»
redis-cli -n 2 -a «w» keys '*'
bcp shop.dbo.t out t.csv -U sa -P «s14»
expdp system/«w»@XE full=y
influx -username admin -password '«s14»'
etcdctl --user root:«a16» get /a
docker login -p «s16» -u kim registry.invalid:5000
echo '«s20»' | helm registry login r.invalid -u ci --password-stdin
az acr login -n corp -u corp -p «b39»
gem push a.gem --key «h48»
sshpass -p«w» scp a.txt pi@box:
openssl enc -aes-256-cbc -k «s14» -in a.txt
zip -P «w» out.zip a.csv
wrangler secret put API_TOKEN <<< "«a32»"
ALTER USER postgres PASSWORD '«w»';
CREATE USER etl IDENTIFIED BY «a14»;
reader:«a20»@tcp(db.corp.invalid)/stats?tls=true
DATABASE=app:«s14»@pg.corp.invalid:5432/app
Server=tcp:db,1433;Uid=kim;Pwd={«s14»};
amqps://svc:«a24»@mq.invalid/prod
rediss://:«b32»@cache.invalid:6380/0
protocol=https⏎username=kim⏎password=«a36»
LICENSE_SIGNING_KEY=«b32»
cookie_secret = "«b32»"
"k": "«t43»"
OTP_ENCRYPTION_KEY='«b32»'
data:⏎  password: «b12»
AES key (base64): «b32»
Cookie: user_session=«t48»; logged_in=yes
Set-Cookie: ASP.NET_SessionId=«l24»; path=/
curl -b "access=«a44»" https://app.invalid/me
api-key: «h32»
Authorization: Token «h40»
https://files.invalid/a.zip?sv=2026&sig=«t44»
MAIL_PASSWORD=«p16»
ORACLE_PWD=«p14»
admin_password: «p16»
jdbc.password=«p20»
{"user":"kim","pass":"«p14»"}
The test account's password is "«p12»"
Password for the VPN: «w»
Here's my API token:⏎«a40»
use this one instead «a40»
ghs_«a36»
xoxp-«d12»-«d12»-«d12»-«h32»
rk_live_«a24»
gldt-«t20»
hvs.«t95»
dapi«h32»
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
The refresh token rotates on each use (RFC6749).
error: password authentication failed for user "app2"
Access denied for user 'root'@'172.18.0.1' (using password: YES)
Enter passphrase for key '/home/kim/.ssh/id_ed25519':
fatal: could not read Password for 'https://kim@git.invalid': terminal prompts disabled
token verification failed: token expired
remote: Invalid username or password.
--- FAIL: TestParseToken/expired_v2 (0.00s)
ok  corp.invalid/app/auth 0.412s
PASS src/auth/login.test.ts (5.2s)
auth.go:142: undefined: jwt.ParseV5
feat(auth): add OAuth2/OIDC login
password_hash = Column(String(255))
const [password, setPassword] = useState('');
setPassword(e.target.value)
setToken("")
localStorage.setItem("token", data.accessToken)
headers.set("Authorization", `Bearer ${token}`)
if password == confirm2: save()
if (token !== "EOF") advance();
token := strings.TrimPrefix(h, "Bearer ")
Password string `json:"password" db:"password_v2"`
apiKey: process.env.S3_API_KEY!,
secret = boto3.client("secretsmanager")
let key: [u8; 32] = derive(&pw);
password=self._cfg.db2.pwd
private_key: RSAPrivateKey
type Props = { apiKey?: string; onToken: (t: string) => void }
i18n.t("auth.password", "Your password")
register("password", { minLength: 8 })
- name: JWT_SECRET⏎  value: {{ .Values.jwtSecret | quote }}
- name: AUTH⏎  value: "disabled"
variable "db_password" {⏎  sensitive = true⏎}
password = var.rds_password
password_encryption = scram-sha-256
PasswordAuthentication no
auth_basic "Restricted area";
id-token: write
persist-credentials: false
key: ${{ runner.os }}-node20-${{ hashFiles('**/yarn.lock') }}
kms_key = "alias/app-prod-2"
| `--token` | `GH_TOKEN` | none |
| Auth | OAuth2+PKCE | done |
| Key | Cmd+Shift+P |
--password PASSWORD  the password to use
usage: tool --token <TOKEN> [--key FILE]
openssl rand -base64 32
openssl pkcs12 -passin env:P12_PASS -in a.p12
htpasswd -c /etc/nginx/.htpasswd kim
zip -r release-v2.zip dist && unzip -p a.zip README
docker run --name mongo -p 27017:27017 mongo:7
docker compose logs mysql -f --tail 100
sqlcmd -S localhost -U sa -P "$SA_PASSWORD"
echo "$CR_PAT" | docker login -u kim --password-stdin
rsync -a build/ kim@10.0.0.12:/var/www
uses: actions/setup-node@v4.0.2
org.slf4j:slf4j-api2@2.0.9
login: src/pages/Login2.tsx
Use the account kim/staging for the demo
Set-Cookie: consent=necessary%2Canalytics; Path=/
document.cookie = "seen_banner=2026-01-15T10:00:00Z"
claude --resume «i»
trace_id=«h32» span_id=«h16»
h1:«b32»
etag: "«h32»"
ssh key SHA256:«a43» was added
wrote dist/assets/index-«t8».js and vendor-«t8».css
pod auth-«l9»-«l5» restarted
/tmp/TestLoginToken«d10»/001/config.json
The salt is 16 bytes and the key is AES-256-GCM.
Permission denied (publickey,password).
401 Unauthorized: invalid_token (error_code=AADSTS50126)
KeyError: 'AWS_SECRET_ACCESS_KEY'
duplicate key value violates unique constraint "users_email_key2"
Key (email)=(kim@corp.invalid) already exists.
warning: Using a password on the command line interface can be insecure.
jwt: token is expired by 2h14m3.5s
token count went from 12k to 9.5k
=== RUN   TestAuth_InvalidToken401
✓ rejects a wrong password (23ms)
fix: don't log the API key (#1423)
Merge pull request #88 from kim/fix-token-refresh-v2
password must match ^(?=.*[A-Z])(?=.*\d).{8,}$
The password field uses type="password" and autocomplete="new-password"
const passwordSchema = yup.string().required();
user.password = await bcrypt.hash(dto.password, 10);
self.token = kwargs.pop("token", None)
token = jwt.encode(claims, key, algorithm="HS256")
assert resp.json()["token_type"] == "bearer"
func NewClient(apiKey string, opts ...Option) *Client {
key := fmt.Sprintf("%s:%d", ns, id)
auth.login(user2, pw2)
getSecret("prod/db/v2")
.withApiKey(apiKey)
cy.get('[data-testid="password"]').type(pw)
params.require(:user).permit(:email, :password)
map.put("key", "value1")
password: Joi.string().pattern(rx),
$password = $_POST['password'];
secret_key: Annotated[str, Field(min_length=32)]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.Argon2PasswordHasher"]
ACCESS_TOKEN_EXPIRE_MINUTES=30
TOKEN_ENDPOINT=https://id.invalid/oauth2/token
SECRET_BACKEND=vault
DB_PASSWORD=
API_KEY=${API_KEY:-}
ENABLE_AUTH=false
passwordSecretRef: db-creds-2
- name: SECRET_NAME⏎  value: app-prod-v2
- name: Rotate the key⏎  uses: corp/rotate@v3
{"key": "theme", "value": "solarized2"}
<add key="Timeout" value="30000" />
<label for="password">Password</label>
| Password | Yes | At least 12 characters |
| `API_TOKEN` | — | Bearer token for /v1 |
docker run -u 1000:1000 -p 127.0.0.1:8080:80 app
docker login registry.invalid:5000
mysql -u app -p < dump-2026.sql
mysqldump --single-transaction -P3307 shop
redis-cli --scan --pattern 'sess:*'
mongodump --uri "$MONGO_URL" -o backup2
ssh -i ~/.ssh/deploy_key2 -p 2200 kim@host
openssl genrsa -out server2.key 4096
aws secretsmanager get-secret-value --secret-id prod/db2
gh auth login --with-token < t.txt
net use Z: \\nas\share2026
go get corp.invalid/auth@v1.4.2-0.20260101120000-«h12»
kim:staff@build01:/home/kim
ghcr.invalid/corp/auth:sha-«h7»
The public key is «b32»
key id «h16» expires in May
token hash: «h64»
sha256:«h64»  auth-service.tar
the login request msg_01«a22» timed out
Cookie: locale=de_DE; tz=Europe%2FBerlin
Set-Cookie: id=deleted; Expires=Thu, 01 Jan 1970 00:00:00 GMT
the auth migration is 20260114093012_add_tokens.sql
secret scanning found nothing in «h40»
keys: ["createdAt", "updatedAt2"]
Login flow: Browser->IdP->API
Bearer tokens expire after 3600s
The key idea is O(n*log(n)) sorting
FATAL: password authentication failed for user "postgres"
Error 1045 (28000): Access denied, check the password in db2.cnf
TypeError: Cannot read properties of undefined (reading 'accessToken')
Warning: Each child in a list should have a unique "key" prop.
gpg: key «h16»: public key imported
SyntaxError: Unexpected token '}' in a.json:14:2
OAuth token has expired (HTTP/1.1 401).
input_tokens=1842 output_tokens=311 cache_read=0
test_login_with_bad_password[py311-pg16] PASSED
chore(deps): bump jsonwebtoken from 8.5.1 to 9.0.2
Add "Forgot password?" to the login page
date +"%Y-%m-%dT%H:%M:%SZ"
re.compile(r"^[A-Za-z0-9+/]{43}=$")
log.Printf("user=%s token_len=%d", u, len(t))
password = input("Password: ")
const { password, ...safe } = user;
hash := sha256.Sum256([]byte(password))
if len(password) < 12: raise ValueError("password_too_short")
token = tokens[i+1]
secret := corev1.Secret{}
apiKey := os.Getenv("API_KEY")
public string Password { get; set; }
headers = {"Authorization": f"Bearer {token}"}
form.setValue("password", "")
getByLabel('Password').fill(process.env.E2E_PW)
authenticate(request, "oauth2")
cipher = Cipher.getInstance("AES/GCM/NoPadding")
import { S3Client } from "@aws-sdk/client-s3"
"build": "tsc&&vite"
"contentType": "application/x-www-form-urlencoded"
{"id": "«a24»", "status": "ok"}
{"model": "gpt-4o-mini-2024-07-18", "max_tokens": 256}
JWT_ALGORITHM=RS256
PASSWORD_RESET_TIMEOUT=3600
AUTH_PROVIDER=keycloak
KEY_PREFIX=app:v2:
SMTP_PASSWORD_FILE=/run/secrets/smtp2
DISABLE_PASSWORD=1
password: ${{ secrets.DOCKER_PW }}
password: ENV['DB_PASSWORD']
- name: KEY_PATH⏎  value: /etc/keys/v2.pem
- key: node-role.kubernetes.io/control-plane⏎  value: "true"
secretKeyRef: {name: db2, key: password}
<input type="password" id="pw2" placeholder="Password">
| secret | string | The HMAC-SHA256 secret |
docker run -p 3306:3306 -e MYSQL_ALLOW_EMPTY_PASSWORD=1 mysql
docker exec -u www-data:www-data app ls
mysql -h 127.0.0.1 -u root -p -e "select 1"
I installed mysql with brew and ran ps -p1234
psql -U postgres -p 5433 app2
redis-cli monitor | grep -a session2
ssh-keygen -t ed25519 -N "" -f id_ci
ssh-keygen -lf key.pub
kubectl -n auth logs deploy/token-svc-v2
git push -u origin feature/auth2
git commit -am "Fix2FA"
unzip -P "$ZIP_PW" a.zip
go: downloading golang.org/x/oauth2 v0.21.0
host:5432 is down, ask ops@corp.invalid
Co-authored-by: Kim <«d8»+kim@users.noreply.invalid>
the signing key was rotated in «h7»
checksum = "«h64»"
public_key = "«b32»"
The auth service's trace is «h32»
Set-Cookie: locale=en-US; Max-Age=31536000; SameSite=Lax
cookie name is __Host-session
tool_use_id: "toolu_01«a22»"
Login takes 1.2s at p99 on m6i.2xlarge
The password policy is NIST-800-63B.
Our token bucket refills at 100req/s
Keys are sorted by (tenant_id,created_at)
The secret sauce is HNSW+BM25
sudo: a password is required
Sorry, try again. [sudo] password for kim2:
redis.exceptions.AuthenticationError: invalid username-password pair
npm ERR! code E401 Unable to authenticate, your token seems invalid.
InvalidKeyException: Illegal key size (JDK8u151)
error TS2339: Property 'apiKey' does not exist on type 'ConfigV2'.
level=warn msg="token refresh failed" attempt=3 backoff=1.5s
Tokens: 12.4k in / 830 out
PASS: test_keys.py::test_rotate[v2]
auth: move the PKCE check to middleware2
Revert "Store the token in IndexedDB"
printf '%s:%03d\n' "$KEY" 7
pattern = "^[a-zA-Z0-9_]+@[A-Z]{2,}$"
password = getpass.getpass(prompt2)
password2 = form.cleaned_data.get("password2")
const token = req.headers.authorization?.split(' ')[1];
secret, err := k8s.CoreV1().Secrets(ns).Get(ctx, name, opts)
key = (row.id, row.ts)
tokens = enc.encode(text)[:8191]
let password: Secret<String> = load()?;
private readonly apiKey: string;
def check(password: bytes, salt: bytes) -> bool:
db.connect(host, user, password)
psycopg2.connect(dsn, "app_v2")
cache.get("token", "missing")
$request->input('password');
session.setAttribute("token", tok2);
expect(res.body.token).toBeDefined();
crypto.subtle.importKey("pkcs8", der, "RSASSA-PKCS1-v1_5")
class OAuth2PasswordRequestFormStrictV2Handler: pass
AbstractSingletonProxyFactoryBeanV2Impl is deprecated
"target": "ES2022", "moduleResolution": "NodeNext"
"etag": "W/«a27»"
"userId": "«a28»"
TOKEN_HEADER=X-Auth-Token
PASSWORD_ALGO=argon2id
API_KEY_NAME=billing-v2
SECRET_ROTATION=30d
NO_PASSWORD=true
DB_PASSWORD=$PGPASS
password: <from 1Password>
password: str = Field(..., repr=False)
token: !secret ha_token
- name: OAUTH_TOKEN_URL⏎  value: https://id.invalid/t
- name: password⏎  in: query⏎  required: true
{"Key": "Environment", "Value": "prod-eu-1"}
<xs:element name="password" type="xs:string"/>
| token | Yes | A JWT from /login |
Set the API key:⏎export API_KEY=...
docker login ghcr.invalid && docker push ghcr.invalid/corp/app:v2
docker run -d -p 6379:6379 --name redis7 redis
mysql --protocol=tcp -P 3307 -u app
mariadb-dump -u root -p shop > shop2.sql
mongosh --quiet -f seed2.js
sqlplus /nolog @setup2.sql
ldapsearch -x -W -b dc=corp
chown -R app:app2 /srv && ls -a /srv:old
openssl x509 -in cert.pem -noout -pubkey
vault kv get secret/app/db2
htpasswd -B users.htpasswd deploy
node:20-alpine@sha256:«h64»
ssh kim@bastion2.corp.invalid:2222
the key commit is «h40»
known_hosts: box ssh-rsa AAAAB3Nza«a80»
The token job failed in run «d11»
secret id: «i»
Cookie: cookieconsent_status=dismiss
Sessions use a SameSite=Strict cookie, see ADR-0012.
Passwords need 12+ characters and 1 digit.
The password is checked in AuthServiceV2.verify
Keep the key under 1KB, e.g. user:42:cart
Login is at /auth/v2/login?next=%2Fhome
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


def leaks(template, draws):
    """Each draw of which five secret characters in a row are left."""
    for seed in range(draws):
        text, secrets = fill(template, seed)
        masked = mask_secrets(text)[0]
        parts = (one[at : at + 5] for one in secrets for at in range(len(one) - 4))
        if any(part in masked and part not in template for part in parts):
            yield text, masked


def changes(template, draws):
    for seed in range(draws if "«" in template else 1):
        text, _ = fill(template, seed)
        if (masked := mask_secrets(text)[0]) != text:
            yield text, masked
