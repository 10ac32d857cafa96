# The web UI's bundle is committed, so only these targets need Node.js.

UI_SOURCES := agent/frontend/ui/web

.PHONY: ui ui-check ui-types

ui: ui-types
	cd $(UI_SOURCES) && node build.js ../dist

ui-check: ui-types
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && cd $(UI_SOURCES) && node build.js "$$fresh" && \
		{ diff -rq "$$fresh" ../dist || { echo "agent/frontend/ui/dist is out of date; run make ui"; exit 1; }; }

ui-types: need-node need-npm
	cd $(UI_SOURCES) && npm ci --no-audit --no-fund && npx --no -- tsc --noEmit
