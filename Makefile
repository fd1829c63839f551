.PHONY: build install start sync sync-event-types sync-activity-definitions docs lint test faults bench release-fixtures test-git-install
.DELETE_ON_ERROR:

CLI := bin/activity-core.js
INSTALLED := node_modules/.package-lock.json
CLIENT := src/store/generated/client.ts
REPLIES := src/api/generated/replies.json
SOURCES := $(shell find src -type f -not -path "*/generated/*")

build: dist/cli.js dist/workflows.js

# Packing builds it. `npm install -g .` would only link to this checkout.
install: | $(INSTALLED)
	tarball=$$(npm pack --silent) && npm install --global --ignore-scripts "./$$tarball" && rm "$$tarball"

start sync sync-event-types sync-activity-definitions: build
	@exec $(CLI) $@ $(ARGS)

docs: $(REPLIES)
	npx vitest run --project unit test/unit/docs.test.ts --update

lint: $(REPLIES)
	npx biome check --error-on-warnings .
	npx tsc
	npx tsc -p src/console/browser
	npx knip
	npx knip --strict --dependencies

test: lint build
	npx vitest run --project unit --project integration $(ARGS)

faults: build
	npx vitest run --project faults $(ARGS)

release-fixtures: build
	npx vitest run --project releases record

test-git-install: build
	npx vitest run --project releases git-install

bench: build
	@exec node bench/main.js $(ARGS)

$(INSTALLED): package-lock.json
	@echo "Installing the npm packages…" >&2
	@npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2

$(CLIENT): package-lock.json $(wildcard prisma/schema/*) | $(INSTALLED)
	@node scripts/generate.js
	@touch $@

$(REPLIES): $(CLIENT) $(SOURCES) scripts/generate-replies.js
	@node scripts/generate-replies.js

dist/cli.js: $(REPLIES) $(wildcard scripts/*) package.json $(shell find event-types -type f)
	@echo "Building…" >&2
	@node scripts/build.js

dist/workflows.js: package-lock.json scripts/bundle-workflows.js $(wildcard src/worker/workflows/*) | $(INSTALLED)
	@node scripts/bundle-workflows.js
