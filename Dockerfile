# The version comes from git, so a first stage builds the wheel and .git stays out of the image.
FROM python:3.12 AS wheel
WORKDIR /source
COPY . .
# To git, the files that .dockerignore leaves out would look like uncommitted changes.
RUN if [ -d .git ]; then git ls-files -z --deleted | git checkout-index -z --stdin; fi \
    && pip wheel --no-deps --wheel-dir /wheel .

FROM vllm/vllm-openai:v0.32.0

# `--build-arg NEMO=true` adds NeMo, for Parakeet models.
ARG NEMO=false

# Naming vLLM's version keeps the image's build of it, and of torch. constraints/ is of no use
# here: it pins the CPU build's dependencies, which conflict with this one's.
COPY --from=wheel /wheel /opt/speechkit
RUN case "$NEMO" in \
        true) extras=vllm,s3,gcs,azure,diarize,otel,nemo ;; \
        false) extras=vllm,s3,gcs,azure,diarize,otel ;; \
        *) echo "NEMO must be true or false." >&2; exit 1 ;; \
    esac \
    && uv pip install --system --no-cache --compile-bytecode \
        "$(echo /opt/speechkit/*.whl)[$extras]" vllm==0.32.0

# Downloaded models and compiled kernels go under this user's home.
RUN useradd --create-home --no-log-init --uid 10001 speechkit
USER 10001
WORKDIR /home/speechkit
ENV HOME=/home/speechkit SPEECHKIT_HOST=0.0.0.0 PORT=8000
EXPOSE 8000

# /health answers 503 until the models are downloaded and warm.
HEALTHCHECK --interval=30s --timeout=10s --start-period=20m \
    CMD ["python3", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/health' % (os.getenv('SPEECHKIT_PORT') or os.environ['PORT']))"]

ENTRYPOINT ["speechkit", "serve"]
CMD ["/repository"]
