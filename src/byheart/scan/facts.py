"""What a scan finds, and what well-known extensions, dependencies and names mean."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

Area = Literal[
    "architecture", "api", "database", "frontend", "backend", "security", "testing", "config"
]
AREAS: tuple[Area, ...] = get_args(Area)

Purpose = Literal["install", "build", "test", "lint", "run"]


@dataclass(frozen=True, slots=True)
class ProjectCommand:
    """A command that builds, tests or runs the project, and the file that defines it."""

    purpose: Purpose
    line: str
    file: str
    """The file that declares or implies it."""


@dataclass(frozen=True, slots=True)
class CodeFact:
    """An entry point, endpoint, table or variable, and where it is declared."""

    name: str
    file: str


@dataclass(frozen=True, slots=True)
class FolderFacts:
    path: str
    files: int
    language: str | None


@dataclass(slots=True)
class ManifestFacts:
    file: str
    name: str | None = None
    description: str | None = None
    version: str | None = None
    dependencies: list[str] = field(default_factory=list)
    dev_dependencies: list[str] = field(default_factory=list)
    entry_points: list[CodeFact] = field(default_factory=list)
    commands: list[ProjectCommand] = field(default_factory=list)


@dataclass(slots=True)
class Facts:
    """Everything that a scan finds in a project."""

    name: str
    description: str | None
    version: str | None
    file_count: int
    languages: dict[str, int]
    """Files in each language, commonest first."""
    frameworks: list[str]
    libraries: dict[str, list[str]]
    """The well-known dependencies of each focus area."""
    manifests: list[ManifestFacts]
    dependencies: list[str]
    dev_dependencies: list[str]
    entry_points: list[CodeFact]
    commands: list[ProjectCommand]
    layout: list[FolderFacts]
    key_files: list[str]
    places: dict[str, list[FolderFacts]]
    """The folders and files (`files` is 0) that belong to each focus area, by their names."""
    endpoints: list[CodeFact] = field(default_factory=list)
    tables: list[CodeFact] = field(default_factory=list)
    variables: list[CodeFact] = field(default_factory=list)
    """The names of environment variables, never their values."""
    gaps: list[str] = field(default_factory=list)
    """What the scan could not read, or left unread."""


_EXTENSIONS = {
    "Python": "py",
    "JavaScript": "js jsx mjs cjs",
    "TypeScript": "ts tsx mts cts",
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt",
    "PHP": "php",
    "Ruby": "rb",
    "C#": "cs",
    "C": "c",
    "C++": "cc cpp cxx hpp",
    "Swift": "swift",
    "Scala": "scala",
    "Elixir": "ex exs",
    "Dart": "dart",
    "Lua": "lua",
    "Perl": "pl pm",
    "Haskell": "hs",
    "Zig": "zig",
    "Vue": "vue",
    "Svelte": "svelte",
    "Shell": "sh bash",
    "SQL": "sql",
}
_LANGUAGES = {end: name for name, ends in _EXTENSIONS.items() for end in ends.split()}

FRAMEWORK_FILES = {
    "next.config": "Next.js",
    "nuxt.config": "Nuxt.js",
    "vue.config": "Vue.js",
    "angular": "Angular",
    "svelte.config": "Svelte",
    "gatsby-config": "Gatsby",
    "remix.config": "Remix",
}
"""By a file's name without its extension."""

# `Label=dependency`, or a label that is its dependency's name. A final * matches any ending.
_FRAMEWORKS = {
    "frontend": """Next.js=next Nuxt.js=nuxt Vue.js=vue Angular=@angular/core Svelte Gatsby
        Remix=@remix-run/* React Preact Solid=solid-js Astro Electron""",
    "backend": """Django Flask FastAPI Starlette Tornado Sanic Litestar Express Koa Fastify Hono
        NestJS=@nestjs/core Rails Sinatra Laravel=laravel/framework
        Symfony=symfony/framework-bundle Spring_Boot=spring-boot* Quarkus=quarkus-* Phoenix
        Gin=github.com/gin-gonic/gin Echo=github.com/labstack/echo* chi=github.com/go-chi/chi*
        Fiber=github.com/gofiber/fiber* gorilla/mux=github.com/gorilla/mux Actix_Web=actix-web
        Axum Rocket ASP.NET_Core=microsoft.aspnetcore*""",
}
_LIBRARIES = {
    "frontend": """Tailwind=tailwindcss Vite webpack Redux=@reduxjs/toolkit Pinia Sass Bootstrap
        jQuery MUI=@mui/material styled-components""",
    "backend": """Celery Dramatiq django-q=django-q* Sidekiq BullMQ Gunicorn Uvicorn Puma Tokio
        Kafka=kafka* RabbitMQ=amqplib RabbitMQ=pika""",
    "api": """Django_REST_framework=djangorestframework GraphQL=graphql* GraphQL=graphene*
        gRPC=grpc* gRPC=google.golang.org/grpc gRPC=tonic tRPC=@trpc/server""",
    "database": """PostgreSQL=pg PostgreSQL=psycopg* PostgreSQL=asyncpg PostgreSQL=postgres*
        PostgreSQL=github.com/lib/pq PostgreSQL=github.com/jackc/pgx* PostgreSQL=npgsql*
        MySQL=mysql* MySQL=pymysql MySQL=github.com/go-sql-driver/mysql SQLite=sqlite*
        SQLite=better-sqlite3 SQLite=rusqlite SQLite=github.com/mattn/go-sqlite3 MongoDB=mongo*
        MongoDB=pymongo Redis Redis=ioredis SQLAlchemy SQLAlchemy=flask-sqlalchemy Alembic Prisma
        Prisma=@prisma/client TypeORM Sequelize Drizzle=drizzle-orm Knex GORM=gorm.io/gorm Diesel
        SQLx Hibernate=hibernate* Ecto=ecto* Doctrine=doctrine/orm Flyway=flyway*
        Entity_Framework=microsoft.entityframeworkcore*""",
    "security": """Passport Helmet JWT=jsonwebtoken JWT=pyjwt JWT JWT=github.com/golang-jwt/*
        bcrypt=bcrypt* Argon2=argon2* Devise Auth.js=next-auth Authlib django-allauth Flask-Login
        OAuth=golang.org/x/oauth2 OAuth=oauth* OAuth=doorkeeper OIDC=github.com/coreos/go-oidc*
        WebAuthn=github.com/go-webauthn/* TOTP=rotp Spring_Security=spring-boot-starter-security
        cryptography x/crypto=golang.org/x/crypto rustls""",
    "testing": """pytest tox Hypothesis Jest Vitest Mocha Playwright=@playwright/test Playwright
        Cypress SuperTest RSpec=rspec* Minitest Capybara JUnit=junit* PHPUnit=phpunit/phpunit
        testify=github.com/stretchr/testify xUnit NUnit proptest""",
}

ASIDE = re.compile(
    # Below `src/main`, a folder is a package of the product whatever its name.
    r"^integration(?:[_-]tests?)?/|^(?:(?!src/main/)[^/]*/)*?"
    r"(?:tests?|specs?|__tests__|e2e|testdata|fixtures|docs?|benchmarks?|third_party"
    r"|(?<!com/)(?<!org/)(?:example|sample)s?(?:[_-]\w+)?)/|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$|\.min\.js$"
)
"""Files that are not the product's own code."""

FOLDER_NAMES = {
    "api": "api apis routes routers controllers endpoints graphql",
    "database": "db database migrations migrate models model entities prisma storage",
    "frontend": "frontend client ui components pages templates template views static public assets",
    "backend": "backend server services handlers controllers middleware jobs worker workers",
    "security": "auth authentication authorization security crypto oauth oauth2 policies",
    "testing": "test tests spec specs __tests__ e2e",
    "config": "config configs conf settings",
}
FILE_NAMES = {
    "api": r"(?:openapi|swagger)\.(?:json|ya?ml)|.*\.(?:proto|graphql)",
    "database": r"schema\.(?:rb|sql|prisma)|models\.py|alembic\.ini|database\.yml.*",
    "frontend": r"(?:vite|webpack|tailwind|next|nuxt|svelte)\.config\.\w+",
    "backend": r"[aw]sgi\.py|config\.ru|Procfile|server\.(?:js|ts|py|go)|tasks\.py",
    "security": r"SECURITY\.md|(?:\w+_)?(?:auth(?:entication)?|security|permissions?|csrf)"
    r"(?:_\w+)?\.(?:py|[jt]s|go|rb|rs|php|java)",
    "testing": r"conftest\.py|pytest\.ini|tox\.ini|phpunit\.xml.*|\.mocharc.*"
    r"|(?:jest|vitest|playwright|cypress)\.config\.\w+",
    "config": r"(?:config|settings|appsettings)\.(?:py|[jt]s|go|toml|ya?ml|json)"
    r"|application\.(?:properties|ya?ml)|[\w.-]+\.config\.\w+|tsconfig\.json|Dockerfile|(?:docker-)?compose.*\.ya?ml"
    r"|\.(?:eslintrc|prettierrc|rubocop|golangci|editorconfig|pre-commit-config|gitlab-ci).*"
    r"|\.?(?:ruff|rustfmt)\.toml",
}


def language_of(file: str) -> str | None:
    return _LANGUAGES.get(file.rpartition(".")[2]) if "." in file else None


def frameworks_among(dependencies: list[str]) -> dict[str, list[str]]:
    return _known(_FRAMEWORKS, dependencies)


def libraries_among(dependencies: list[str]) -> dict[str, list[str]]:
    return _known(_LIBRARIES, dependencies)


def _known(table: dict[str, str], dependencies: list[str]) -> dict[str, list[str]]:
    names = {name.lower() for name in dependencies}
    found: dict[str, dict[str, None]] = {}
    for area, entries in table.items():
        for entry in entries.split():
            label, _, wanted = entry.partition("=")
            wanted = wanted or label.lower()
            stem = wanted.removesuffix("*")
            if wanted in names or (stem != wanted and any(name.startswith(stem) for name in names)):
                found.setdefault(area, {})[label.replace("_", " ")] = None
    return {area: list(labels) for area, labels in found.items()}
