# `byheart serve` with every store's driver. docs/guide/containers.md says how to run it.
FROM python:3.11.17-slim-trixie AS base

FROM base AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/byheart \
    && /opt/byheart/bin/pip install --no-cache-dir --constraint requirements.lock ".[all]"

FROM base
RUN useradd --uid 10001 --user-group --create-home byheart \
    && install -d -m 700 -o byheart -g byheart /data
COPY --from=build /opt/byheart /opt/byheart
ENV PATH=/opt/byheart/bin:$PATH
ENV BYHEART_HOME=/data
ENV BYHEART_SERVER_HOSTS=localhost
USER 10001:10001
VOLUME /data
EXPOSE 5000
HEALTHCHECK --interval=30s --timeout=15s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client; server = http.client.HTTPConnection('127.0.0.1', 5000); server.request('GET', '/health'); raise SystemExit(server.getresponse().status != 200)"]
ENTRYPOINT ["byheart"]
CMD ["serve", "--bind", "0.0.0.0", "--port", "5000"]
