# One profile for each store: sqlite, postgres, redis, mongodb or chroma. See docs/guide/containers.md.
name: byheart

x-settings: &settings
  BYHEART_SERVER_TOKEN: ${BYHEART_SERVER_TOKEN:?set it in .env, to 24 or more random characters}
  BYHEART_SERVER_HOSTS: ${BYHEART_SERVER_HOSTS:-localhost}

x-server: &server
  build: .
  hostname: byheart # a SQLite store is claimed by host name, and a container's would change
  init: true
  restart: unless-stopped
  ports: ["127.0.0.1:${PUBLISHED_PORT:-5000}:5000"]
  networks: [default, store]
  volumes: ["data:/data"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  restart: unless-stopped
  networks: [store]

x-often: &often
  interval: 5s
  timeout: 10s
  start_period: 60s

services:
  byheart-sqlite:
    <<: *server
    profiles: [sqlite]
    environment: *settings

  byheart-postgres:
    <<: *server
    profiles: [postgres]
    depends_on: { postgres: { condition: service_healthy } }
    environment:
      <<: *settings
      BYHEART_STORE: postgresql://byheart:${DATABASE_PASSWORD:?set it in .env}@postgres:5432/memory
      BYHEART_INDEX: ${BYHEART_INDEX:-local}

  postgres:
    <<: *database
    profiles: [postgres]
    image: pgvector/pgvector:0.8.1-pg18
    shm_size: 1gb # parallel builds of the index need more than a container's 64 MB
    environment:
      POSTGRES_USER: byheart
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
      POSTGRES_DB: memory
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *often
      # Over TCP, since the server that sets the database up listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=byheart, --dbname=memory]

  byheart-redis:
    <<: *server
    profiles: [redis]
    depends_on: { redis: { condition: service_healthy } }
    environment:
      <<: *settings
      BYHEART_STORE: redis://:${DATABASE_PASSWORD:?set it in .env}@redis:6379/0

  redis:
    <<: *database
    profiles: [redis]
    image: redis:8.8.0
    command: [redis-server, /redis.conf]
    configs: [redis.conf]
    environment:
      REDISCLI_AUTH: ${DATABASE_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, -e, ping]

  byheart-mongodb:
    <<: *server
    profiles: [mongodb]
    depends_on: { mongodb: { condition: service_healthy } }
    environment:
      <<: *settings
      BYHEART_STORE: mongodb://byheart:${DATABASE_PASSWORD:?set it in .env}@mongodb:27017/

  mongodb:
    <<: *database
    profiles: [mongodb]
    image: mongo:8.3.7
    environment:
      MONGO_INITDB_ROOT_USERNAME: byheart
      MONGO_INITDB_ROOT_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
    volumes: ["mongodb:/data/db"]
    healthcheck:
      <<: *often
      # By name, since the server that sets the database up listens on loopback alone.
      test: [CMD, mongosh, --host, mongodb, --quiet, --eval, "db.adminCommand('ping')"]

  byheart-chroma:
    <<: *server
    profiles: [chroma]
    depends_on: { chroma: { condition: service_healthy } }
    environment:
      <<: *settings
      BYHEART_STORE: chroma://chroma:8000

  chroma: # it has no passwords, so only the network keeps it private
    <<: *database
    profiles: [chroma]
    image: chromadb/chroma:1.5.9
    volumes: ["chroma:/data"]
    healthcheck:
      <<: *often
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/8000"]

configs:
  redis.conf:
    content: |
      requirepass "${DATABASE_PASSWORD:?set it in .env}"
      appendonly yes
      appendfsync always
      maxmemory-policy noeviction

networks:
  store:
    internal: true

volumes:
  data:
  postgres:
  redis:
  mongodb:
  chroma:
