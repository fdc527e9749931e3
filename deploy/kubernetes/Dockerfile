# From the root of the source tree: docker build -f deploy/kubernetes/Dockerfile -t gpuwhy:0.1.0 .
FROM debian:12-slim AS build
WORKDIR /source
COPY . .
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends make ca-certificates \
    && make && cmake --install build --prefix /opt/gpuwhy --strip

FROM debian:12-slim
COPY --from=build /opt/gpuwhy /usr/local
# NVIDIA's container runtime adds the host's own NVML.
ENV NVIDIA_DRIVER_CAPABILITIES=utility,compute
USER 65534:65534
EXPOSE 9477
ENTRYPOINT ["gpuwhy"]
CMD ["serve", "--listen", "0.0.0.0:9477"]
