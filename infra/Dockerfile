# One image for every service but Postgres. Build it from the repository's root.
FROM python:3.14-slim-bookworm

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

# The switches of lib/quiet.py, for the servers, which never import shiwake.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    HF_HUB_DISABLE_TELEMETRY=1 \
    ORT_DISABLE_TELEMETRY=1
# Otherwise, without RAY_ADDRESS, importing shiwake would make a node give loopback as its address.
ENV RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1

WORKDIR /usr/src/shiwake
COPY pyproject.toml constraints.txt ./

# For the CPU image, the address of an index of torch's CPU builds. The usual torch brings its own CUDA.
ARG TORCH_INDEX
RUN if [ -n "$TORCH_INDEX" ]; then \
        pip install --no-deps --index-url "$TORCH_INDEX" --constraint constraints.txt torch; \
    fi

# The libraries take gigabytes, so they get a layer that a change of code leaves alone.
RUN python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['servers'], sep='\n')" > requirements.txt \
    && pip install --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN pip install --no-deps . && pip check

# Without that file in its home, a Ray head asks the cloud metadata addresses where it runs.
RUN useradd --uid 1000 --create-home shiwake \
    && echo '{}' > /home/shiwake/ray_bootstrap_config.yaml \
    && install --directory --owner shiwake --group shiwake /data
USER 1000:1000
ENV HOME=/home/shiwake
WORKDIR /home/shiwake

# A node that starts from zero has no cache. An encoder that is not named here is downloaded by each new one.
ARG ENCODERS="sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RUN python -c "import sys; from shiwake.tasks.hub import fetch_encoder; \
print(*map(fetch_encoder, sys.argv[1:]))" $ENCODERS

CMD ["shiwake", "--help"]
