# This image has not been built: the project's tests have no Docker engine. They run the same wheel and commands.
#
#   docker build -f deploy/Dockerfile -t webhook-relay .

FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libmariadb-dev pkg-config
WORKDIR /source
COPY requirements.txt ./
RUN python -m venv /opt/webhook-relay && /opt/webhook-relay/bin/pip install -r requirements.txt
# By name, so that no .env gets into a layer.
COPY pyproject.toml README.md LICENSE ./
COPY relay relay
COPY relayproject relayproject
COPY templates templates
RUN /opt/webhook-relay/bin/pip install --no-deps .

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends libmariadb3 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home webhook-relay
COPY --from=build /opt/webhook-relay /opt/webhook-relay
ENV PATH=/opt/webhook-relay/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/webhook-relay
EXPOSE 8000
CMD ["webhook-relay", "relay_worker"]
