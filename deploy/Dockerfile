# From the repository root: docker build -f deploy/Dockerfile -t jostle .
FROM python:3.12-slim

COPY . /src
RUN pip install --no-cache-dir -c /src/requirements.lock '/src[s3]' && rm -r /src

RUN useradd --create-home --uid 1000 jostle
USER 1000
WORKDIR /home/jostle
# Kernels are compiled for the processor that runs them, so not while the image is built.
ENV NUMBA_CACHE_DIR=/tmp/numba

CMD ["jostle", "--help"]
