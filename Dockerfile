# docker build -t nano-tts .                                      for a CPU
# docker build -t nano-tts --build-arg TORCH_BUILD=cu130 .        for an NVIDIA GPU: docs/install.md lists the builds
# PyTorch's CUDA builds bring their own CUDA libraries, so one base serves both.
FROM python:3.12-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# From the least often changed to the most, so that a change to the source installs no dependency again.
ARG TORCH_BUILD=cpu
COPY requirements.txt /tmp/requirements.txt
RUN pip install --no-deps "$(grep -m1 '^torch' /tmp/requirements.txt)" --index-url "https://download.pytorch.org/whl/${TORCH_BUILD}"
RUN pip install --requirement /tmp/requirements.txt
COPY . /tmp/source
RUN pip install --no-deps --no-build-isolation /tmp/source && rm -r /tmp/source \
    && useradd --create-home --uid 1000 nano && install --directory --owner nano --group nano /data

# Saved voices, models and compiled kernels all outlive the container.
ENV NANO_TTS_HOME=/data/nano-tts HF_HOME=/data/huggingface NUMBA_CACHE_DIR=/data/kernels
ENV NANO_TTS_HOST=0.0.0.0 NANO_TTS_PORT=7860
VOLUME /data
USER 1000
WORKDIR /data
EXPOSE 7860

# The first start downloads the model and compiles its kernels.
HEALTHCHECK --start-period=10m --interval=15s --timeout=10s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['NANO_TTS_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["nano-tts"]
CMD ["serve"]
