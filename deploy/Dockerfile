# Ringfence, for an agent in /app. This file is linted by our tests, and has never been built by them.
# From the top of the repository: docker build --file deploy/Dockerfile --tag ringfence .

FROM python:3.11-slim AS build
# Add piper for a natural voice (GPL-3.0), and mcp or otel if you use them.
ARG EXTRAS=postgres,sip
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY core core
COPY voice voice
RUN python -m venv /opt/ringfence && /opt/ringfence/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim
# Vosk needs libatomic on Arm. Debian keeps only a package's latest version, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libatomic1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home ringfence \
    && install --directory --owner ringfence /var/cache/ringfence /var/lib/ringfence
COPY --from=build /opt/ringfence /opt/ringfence
ENV PATH="/opt/ringfence/bin:${PATH}" \
    RINGFENCE_AGENT=app.py:agent \
    RINGFENCE_HOST=0.0.0.0 \
    RINGFENCE_PORT=8000 \
    RINGFENCE_CACHE=/var/cache/ringfence \
    RINGFENCE_STORE=/var/lib/ringfence/store.db
USER 10001
WORKDIR /app
VOLUME ["/var/cache/ringfence", "/var/lib/ringfence"]
EXPOSE 8000
# The first start downloads the speech models.
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['RINGFENCE_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["ringfence"]
CMD ["serve"]
