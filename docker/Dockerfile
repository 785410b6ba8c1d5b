# docker build --file docker/Dockerfile --target gateway|collector|ml|gpu .
ARG PYTHON=python:3.11-slim-bookworm

FROM ${PYTHON} AS tools
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock ./
COPY docker/install.sh /usr/local/bin/install-libraries

# The wheel holds the built web app, so its stage needs Node.js.
FROM tools AS wheel
COPY --from=node:22-bookworm-slim /usr/local /opt/node
ENV PATH=${PATH}:/opt/node/bin
COPY . .
RUN uv build --wheel --out-dir /wheel

FROM tools AS libraries
RUN python -m venv --without-pip /opt/typolith

FROM libraries AS gateway-libraries
RUN install-libraries gateway /opt/typolith
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    uv pip install --python /opt/typolith --compile-bytecode --no-deps /wheel/*.whl

FROM libraries AS collector-libraries
RUN install-libraries collector /opt/typolith
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    uv pip install --python /opt/typolith --compile-bytecode --no-deps /wheel/*.whl

FROM libraries AS ml-libraries
RUN install-libraries ml /opt/typolith
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    uv pip install --python /opt/typolith --compile-bytecode --no-deps /wheel/*.whl

FROM libraries AS gpu-libraries
RUN install-libraries gpu /opt/typolith
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    uv pip install --python /opt/typolith --compile-bytecode --no-deps /wheel/*.whl

FROM ${PYTHON} AS service
RUN useradd --create-home --uid 10001 typolith
ENV PATH=/opt/typolith/bin:${PATH} NUMBA_CACHE_DIR=/home/typolith/.cache/numba
WORKDIR /home/typolith
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
ENTRYPOINT ["typolith"]

FROM service AS gateway
COPY --from=gateway-libraries /opt/typolith /opt/typolith
USER 10001
CMD ["serve", "--host", "0.0.0.0"]

# Open3D, which draws the snapshots for BCF, links to libGL, libEGL and libusb.
FROM service AS collector
RUN apt-get update && apt-get install --yes --no-install-recommends libegl1 libexpat1 libgl1 libgomp1 libusb-1.0-0 \
    && rm -r /var/lib/apt/lists
COPY --from=collector-libraries /opt/typolith /opt/typolith
USER 10001
CMD ["worker", "collect", "--host", "0.0.0.0", "--port", "8000"]

FROM service AS learner
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists
USER 10001

FROM learner AS ml
COPY --from=ml-libraries /opt/typolith /opt/typolith
CMD ["worker", "ml", "--host", "0.0.0.0", "--port", "8000"]

# CUDA comes in Python packages, and the driver from the host.
FROM learner AS gpu
COPY --from=gpu-libraries /opt/typolith /opt/typolith
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["worker", "ml", "--gpu", "--host", "0.0.0.0", "--port", "8000"]
