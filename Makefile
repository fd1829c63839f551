.PHONY: build start sync-event-types sync-activity-definitions lint test faults bench release-fixtures
.DELETE_ON_ERROR:

CLI := bin/activity-core.js
INSTALLED := node_modules/.package-lock.json
CLIENT := src/store/generated/client.ts

build: dist/cli.js dist/workflows.js

start sync-event-types sync-activity-definitions: build
	@exec $(CLI) $@ $(ARGS)

lint: $(CLIENT)
	npx biome check --error-on-warnings .
	npx tsc
	npx knip

test: lint build
	npx vitest run --project unit --project integration $(ARGS)

faults: build
	npx vitest run --project faults $(ARGS)

release-fixtures: build
	npx vitest run --project release-fixtures

bench: build
	@exec node bench/main.js $(ARGS)

$(INSTALLED): package-lock.json
	@echo "Installing the npm packages…" >&2
	@npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2

$(CLIENT): $(INSTALLED) $(wildcard prisma/schema/*)
	@node scripts/generate.js
	@touch $@

dist/cli.js: $(CLIENT) $(wildcard scripts/*) bin/quick.js package.json $(shell find src event-types -type f -not -path "*/generated/*")
	@echo "Building…" >&2
	@node scripts/build.js

dist/workflows.js: $(INSTALLED) scripts/bundle-workflows.js $(wildcard src/run/workflows/*)
	@node scripts/bundle-workflows.js
