# Takes the arguments and the volume of the official Redis image; see docs/packaging.md.
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
WORKDIR /source
COPY deps deps
RUN deps/packages install build jemalloc tls optional
COPY Makefile redis.conf sentinel.conf ./
COPY mk mk
COPY packaging packaging
COPY src src
# Crash reports need the symbol table.
RUN make -j"$(nproc)" install DESTDIR=/staged && strip --strip-debug /staged/usr/local/bin/redis-server

FROM $BASE
# 999 owns the files in existing volumes. redis-tools has redis-cli, which health checks call.
RUN groupadd --system --gid 999 redis && useradd --system --uid 999 --gid redis redis \
    && apt-get update \
    && apt-get install -y --no-install-recommends redis-tools \
        libisal2 libjemalloc2 liblua5.1-0 liblz4-1 liblzf1 libmd0 libmicrohttpd12 libssl3 libxxhash0 libzstd1 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o redis -g redis /data
COPY --from=build /staged/usr/local /usr/local
COPY packaging/container-entrypoint /usr/local/bin/docker-entrypoint.sh
VOLUME /data
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]
