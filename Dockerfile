# docker build -t weir .      docs/install.md says how to run it.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/weir ./cmd/weir && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/weir /usr/bin/weir
COPY --from=build --chown=65532:65532 /out/data /var/lib/weir
USER 65532:65532
ENV PATH=/usr/bin WEIR_CONTAINER=true
# Commands under docker exec reach the broker as another container would, whatever ports are published.
ENV WEIR_CLIENT_BROKERS=127.0.0.1:19092
VOLUME /var/lib/weir
# For the host, for other containers, and HTTP.
EXPOSE 9092 19092 9680
ENTRYPOINT ["weir"]
CMD ["serve"]
