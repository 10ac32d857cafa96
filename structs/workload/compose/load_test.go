package compose

import (
	"fmt"
	"go/build"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"golang.org/x/text/encoding/unicode"
)

func TestTheSchemaValidatorIsNotInTheBinary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || len(pkg.Imports) == 0 {
		t.Fatal(pkg, err)
	}
	for _, imported := range pkg.Imports {
		if slices.Contains([]string{"loader", "cli", "schema"}, path.Base(imported)) {
			t.Errorf("it imports %s; see with GODEBUG=inittrace=1 what that costs each command", imported)
		}
	}
}

func TestFilesMergeAsInComposesOwnLoader(t *testing.T) {
	options := files{
		"compose.yaml": `
name: ${NAME:-named}
include: [sub/compose.yaml]
x-common: &common
  restart: always
  environment: &env {A: a, NUMBER: 1.10, FLAG: true, PASSED: , MISSING: }
services:
  base:
    <<: *common
    image: ${COMPOSE_PROJECT_NAME}/base:${TAG:-1}
    ports: ["80:80", "7000-7002:7000-7002/udp"]
    expose: [1, "2"]
    command: run "a b" $$HOME
    dns: 10.0.0.1
    read_only: ${READ_ONLY:-yes}
    cpus: ${CPUS:-0.5}
    pids_limit: ${PIDS:-99}
    mem_limit: 1g
    healthcheck: {test: up, interval: 1m, retries: "${TRIES:-2}"}
    volumes: [./a:/a, "data:/data:ro"]
  child:
    extends: base
    environment: {<<: *env, A: child}
    ports: !override ["81:81"]
    volumes: [./other:/a]
    healthcheck: !reset null
  far:
    extends: {file: lib/base.yaml, service: middle}
    env_file: [{path: gone.env, required: false}, own.env]
    environment: [FROM_FILE=wins, BOTH]
    depends_on: [included]
    secrets: [key]
volumes: {data: }
secrets: {key: {file: key}}
---
services: {base: {user: "7"}}`,
		"prod.yaml": `
services:
  base: {command: [prod], ports: ["80:80", "443:443"], environment: [B=b], dns: !reset [], volumes: [./prod:/a]}
  included: {user: other}`,
		"own.env":          "FROM_FILE=loses\nBOTH=file\nQUOTED='a $b'\nUSES=\"${PASSED}\\n${QUOTED}\"\n",
		"lib/base.yaml":    "services: {root: {image: root, volumes: [./r:/r], env_file: root.env}, middle: {extends: root, labels: [a=b]}}",
		"lib/root.env":     "ROOT=1",
		"sub/compose.yaml": `services: {included: {image: "${SUB}", volumes: [./s:/s], environment: [SUB, PASSED]}}`,
		"sub/.env":         "SUB=sub\nPASSED=loses",
	}.write(t)
	dir := filepath.Dir(options.Files[0])
	options.Files, options.Env = append(options.Files, dir+"/prod.yaml"), map[string]string{"PASSED": "passed"}
	ours, err := load(options)
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{WorkingDir: dir, ConfigFiles: types.ToConfigFiles(options.Files), Environment: options.Env})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, ours.name, theirs.Name)
	equal(t, slices.Sorted(maps.Keys(ours.services)), theirs.ServiceNames())
	for name, want := range theirs.Services {
		got := ours.services[name]
		env, err := ours.environmentOf(got)
		equal(t, err, nil)
		equal(t, env, want.Environment.ToMapping())
		got.Environment, got.Networks = want.Environment, want.Networks
		equal(t, got, want)
	}
}

func TestVariables(t *testing.T) {
	options := files{
		".env": "A=file\nB=file\nC=${A}", "other.env": "B=other", "raw.env": "# note\nRAW=\"$A\" \r\n", "compose.override.yaml": "",
		"compose.yaml": `services: {web: {image: i, env_file: [{path: raw.env, format: raw}], environment: [A, "B=$B", C, "D=${GONE}"]}}`,
	}.write(t)
	options.Env = map[string]string{"A": "shell"}
	got := convert(t, options)
	equal(t, got.specs["web"].Template.Env, map[string]string{"A": "shell", "B": "file", "C": "shell", "D": "", "RAW": `"$A" `})
	got.warns(`"GONE" variable is not set`, "compose.override.yaml is not read")

	options.EnvFile = filepath.Dir(options.Files[0]) + "/other.env"
	equal(t, convert(t, options).specs["web"].Template.Env, map[string]string{"A": "shell", "B": "other", "D": "", "RAW": `"$A" `})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for _, save := range []func(string) string{crlf, utf16, func(text string) string { return "\ufeff" + crlf(text) }} {
		got := convert(t, files{
			".env": save("A=é\n"), "web.env": save("B=b\n"),
			"compose.yaml": save("services:\n  web:\n    image: i\n    env_file: web.env\n    environment:\n      A: |\n        $A  \n        two\n"),
		}.write(t))
		equal(t, got.specs["web"].Template.Env, map[string]string{"A": "é  \ntwo\n", "B": "b"})
	}
}

func TestRefusals(t *testing.T) {
	web := func(keys string) files { return files{"compose.yaml": "services: {web: {image: i, " + keys + "}}"} }
	aliases, doubling := "x-0: &a0 [x, x]\n", "V0=xxxxxxxx\n"
	for i := range 25 {
		aliases += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		doubling += fmt.Sprintf("V%d=${V%d}${V%[2]d}\n", i+1, i)
	}
	for _, test := range []struct {
		project files
		want    string
	}{
		{files{"other": ""}, "no such file"},
		{files{"compose.yaml": ""}, "no service to convert"},
		{files{"compose.yaml": "a: [\n"}, "compose.yaml: "},
		{files{"compose.yaml": "a: \xe9"}, "line 1 is not UTF-8"},
		{files{"compose.yaml": "services: [web]"}, "services must map"},
		{files{"compose.yaml": "services: {web: {user: a}}"}, "neither image nor build"},
		{web("depends_on: [1]"), "services.web.depends_on: a value has a form"},
		{web("depends_on: [gone]"), `depends on "gone"`},
		{web("mem_limit: much"), "services.web.mem_limit"},
		{web("healthcheck: {test: [up]}"), "CMD-SHELL"},
		{web("secrets: [gone]"), "not among the secrets"},
		{web("configs: [gone]"), "not among the configs"},
		{web(`user: "${WHO:?say who}"`), "say who"},
		{web("extends: web"), "extends itself"},
		{files{"compose.yaml": "include: [compose.yaml]"}, "includes or extends itself"},
		{files{"compose.yaml": strings.Repeat("#", maxFileBytes+1)}, "larger than the limit"},
		{files{"compose.yaml": "a: &a [*a]"}, "an alias holds itself"},
		{files{"compose.yaml": aliases}, "over the limit"},
		{files{"compose.yaml": "", ".env": doubling}, "over the limit"},
		{web(`ports: ["1-65535:1-65535"]`), "over the limit"},
	} {
		if _, err := Convert(test.project.write(t)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.80q: got %v, want %q", test.project["compose.yaml"], err, test.want)
		}
	}
}
