# torch's Linux wheels carry their own CUDA libraries, so `docker run --gpus all` needs no CUDA image.
# PYTHON is that of .python-version, which a FROM line cannot read; a test holds the two equal.
ARG PYTHON=3.14
FROM python:${PYTHON}-slim

# runtime.compile needs a C compiler on a GPU, and a C++ one on a CPU.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[demo]" \
    && rm -rf /src \
    && useradd --create-home --uid 1000 duibi \
    && install -d -o duibi /project

# Downloads are kept with the mounted project, which also works under --user.
ENV HF_HOME=/project/.cache/huggingface \
    DUIBI_DATA_DIR=/project/.cache/duibi \
    USER=duibi \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER duibi
WORKDIR /project
ENTRYPOINT ["duibi"]
CMD ["--help"]
