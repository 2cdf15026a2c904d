FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --profile dist --locked --package zonewright \
    && scripts/image-root target/dist/zonewright /image

# The binary, the C library and the CA roots. No shell.
FROM scratch
LABEL org.opencontainers.image.title="zonewright" \
      org.opencontainers.image.description="A Kubernetes DNS operator, and a drop-in replacement for ExternalDNS" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image /
ENV PATH=/bin
USER 65532:65532
EXPOSE 7979
ENTRYPOINT ["/zonewright"]
