# Any image with Python 3.11 or later, its venv module and useradd will do.
ARG BASE=docker.io/library/python:3.12-slim

FROM ${BASE} AS build
COPY pyproject.toml uv.lock README.md LICENSE /source/
COPY src /source/src
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir --quiet uv
RUN UV_PROJECT_ENVIRONMENT=/opt/postos /opt/uv/bin/uv sync --project /source --python python3 \
    --frozen --no-dev --no-editable --no-cache --compile-bytecode --extra postgres

FROM ${BASE}
COPY --from=build /opt/postos /opt/postos
RUN useradd --uid 10001 --create-home postos && install -d -o postos /data
ENV PATH=/opt/postos/bin:$PATH POSTOS_WORKSPACE=/data
USER postos
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["postos"]
CMD ["serve", "--host", "0.0.0.0"]
