# One image for the server and the workers. Untried: it has been linted, and never built.
#
#   docker build --file deploy/Dockerfile --tag pawl .
#
# Workers run your project's tests, so add its toolchain in an image that starts `FROM pawl`.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --no-track --path crates/pawl --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates gh git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 pawl
COPY --from=build /out/bin/pawl /usr/local/bin/pawl
USER 10001
WORKDIR /home/pawl
EXPOSE 7295
ENTRYPOINT ["tini", "--"]
CMD ["pawl", "worker"]
