# From the root of a checkout: docker build -f deploy/Dockerfile -t activity-core .
FROM node:22-trixie-slim AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts
COPY . .
# What the npm package holds, with the locked versions of its dependencies.
# `--omit=dev` would keep Prisma's command and TypeScript, because they are optional peers of @prisma/client.
RUN npm pack && tar -xzf activity-core-*.tgz \
    && npm pkg delete devDependencies && npm prune --legacy-peer-deps --ignore-scripts && mv node_modules package/

FROM node:22-trixie-slim
# git and ssh fetch definitions from repositories. `backup` needs pg_dump, which is 17 here, like compose.yaml's server.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client postgresql-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/package /opt/activity-core
RUN ln -s /opt/activity-core/bin/activity-core.js /usr/local/bin/activity-core && install -d -o node -m 700 /data

USER node
# Mount the folder that `activity-core init` made here, and set DATABASE_URL, NATS_URL and TEMPORAL_ADDRESS.
WORKDIR /project
ENV HOST=0.0.0.0 PORT=8080 ACTIVITY_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --start-period=60s CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/readyz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["activity-core"]
CMD ["start"]
