package workload

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

// inDirWith makes the working directory a new one that has the files.
func inDirWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		testutil.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		testutil.Must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func loadText(text string, vars ...Var) (*File, error) {
	return Load(Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), Vars: vars})
}

// jobWith returns a job whose variable V has a value, which is on the third line.
func jobWith(value string) string {
	return "job \"j\" {\ncommand = [\"x\"]\nenv = { V = " + value + " }\n}\n"
}

func wantValue(t *testing.T, text, want string, vars ...Var) {
	t.Helper()
	if file, err := loadText(text, vars...); err != nil {
		t.Errorf("%s%v: %v", text, vars, err)
	} else if got := file.Specs[0].Template.Env["V"]; got != want {
		t.Errorf("%s%v: got %q, want %q", text, vars, got, want)
	}
}

func wantRefusal(t *testing.T, text, want string, vars ...Var) {
	t.Helper()
	_, err := loadText(text, vars...)
	if structs.CodeOf(err) != structs.Invalid || !strings.Contains(err.Error(), want) || len(err.Error()) > 3000 {
		t.Errorf("%.300s %v: got %.3000v, want a short refusal with %q", text, vars, err, want)
	}
}

func TestComputedFileMeansWhatThePlainOneDoes(t *testing.T) {
	want, err := Parse("plain", []byte(`
		queue "prod" {}
		job "prod-migrate" { command = ["sh", "-c", "echo $${HOME} 1.10"] }
		fleet "prod-app" {
			after   = ["prod-migrate"]
			queue   = "prod"
			count   = 6
			command = ["app", "--peer=a", "--peer=b"]
			env     = { VERSION = "1.10", PROD = "true" }
		}`))
	testutil.Must(t, err)
	for _, name := range []string{"shop.hcl", "shop.json"} {
		got, err := loadText(sample(t, name), Var{Name: "env", Value: "prod"}, Var{Name: "replicas", Value: "3"})
		if err != nil || !reflect.DeepEqual(got.Specs, want.Specs) || !reflect.DeepEqual(got.Queues, want.Queues) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

func TestVarIsReadByTheVariablesType(t *testing.T) {
	for _, tc := range [][4]string{
		{``, `1.10`, `var.v`, `1.10`},
		{``, `3`, `var.v == 3`, `true`},
		{``, `a=${b} "c"`, `var.v`, `a=${b} "c"`},
		{``, ``, `"<${var.v}>"`, `<>`},
		{`default = 1`, `1.10`, `var.v`, `1.10`},
		{`default = 1`, `007`, `"${var.v} ${var.v + 1}"`, `007 8`},
		{`default = 1.2`, `latest`, `var.v`, `latest`},
		{`default = false`, `True`, `var.v ? "on" : "off"`, `on`},
		{`default = ["a"]`, `["b", 1.10]`, `join(",", var.v)`, `b,1.10`},
		{`description = null`, `a`, `var.v`, `a`},
		{`type = null`, `a`, `var.v`, `a`},
		{`type = string`, `[1]`, `var.v`, `[1]`},
		{`type = number`, `1.10`, `var.v`, `1.1`},
		{`type = map(number)`, `{ a = 1, b = "2" }`, `jsonencode(var.v)`, `{"a":1,"b":2}`},
		{`type = object({ a = optional(string) })`, `{}`, `var.v.a == null`, `true`},
	} {
		wantValue(t, jobWith(tc[2])+`variable "v" { `+tc[0]+` }`, tc[3], Var{Name: "v", Value: tc[1]})
	}
}

func TestNullLeavesASettingOut(t *testing.T) {
	file, err := loadText("variable \"n\" { default = null }\nfleet \"f\" {\ncommand = [\"x\"]\ncount = var.n\nname = var.n\n}")
	if err != nil || file.Specs[0].Count != nil || file.Specs[0].Name != "f" {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestLaterValueWins(t *testing.T) {
	inDirWith(t, map[string]string{"a.hcl": `v = upper("a")`, "b.json": `{"v": "${b}"}`, "empty.hcl": ""})
	text, a, b, flag := jobWith("var.v")+`variable "v" { default = "d" }`, Var{File: "a.hcl"}, Var{File: "b.json"}, Var{Name: "v", Value: "f"}
	wantValue(t, text, "d", Var{File: "empty.hcl"})
	wantValue(t, text, "A", b, flag, a)
	wantValue(t, text, "${b}", a, b)
	wantValue(t, text, "f", a, b, flag)
}

func TestValuesAndFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	for _, encode := range []func(string) (string, error){
		unicode.UTF8BOM.NewEncoder().String, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
	} {
		files := map[string]string{"v.hcl": "v = <<E\r\ngrüß\r\nE\r\n", "v.json": "{\"v\": \"grüß\\n\"}\r\n", "text": "grüß\r\n"}
		for name, text := range files {
			encoded, err := encode(text)
			testutil.Must(t, err)
			files[name] = encoded
		}
		inDirWith(t, files)
		wantValue(t, jobWith("var.v")+`variable "v" {}`, "grüß\n", Var{File: "v.hcl"})
		wantValue(t, jobWith("var.v")+`variable "v" {}`, "grüß\n", Var{File: "v.json"})
		wantValue(t, jobWith(`file("text")`), "grüß\n")
	}
}

func TestBadDeclarationsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`variable "v" { description = "A tag" }`:              `stdin:5: variable "v": it has no value (A tag); give -var v=VALUE`,
		`variable "v" { defaults = 1 }`:                       `Did you mean "default"?`,
		`variable "v" { default = prod }`:                     `default: text needs quotes; write "prod"`,
		`variable "v" { default = var.v }`:                    `cannot use var.v`,
		`variable "v" { type = text }`:                        `type: write one such as string`,
		`variable "a b" {}`:                                   `a variable's name has`,
		"variable \"v\" {\ntype = number\ndefault = \"x\"\n}": `stdin:7: variable "v": default: this does not fit the type number`,
		"variable \"v\" {}\nvariable \"v\" {}":                `the name "v" is already taken, on line 5`,
		"locals { a = 1 }\nlocals { a = 2 }":                  `the name "a" is already taken, on line 5`,
		"locals {\na = local.b\nb = [local.a]\n}":             `stdin:7: local.b: locals cannot be computed from one another in a cycle: a, b, a`,
		"locals {\nname = 1\nb = local.names\n}":              `there is no local "names". Did you mean "name"?`,
		`locals { a = var.env }`:                              `there is no variable "env". Declare it`,
		"locals {\nenv = 1\nb = env\n}":                       `write "env", or local.env for the local`,
		`fleet "f" { name = "j" }`:                            `stdin:5: the name "j" is already taken, on line 1`,
		"job \"k\" {\ncommand = [\"x\"]\nname = \"A B\"\n}":   `stdin:7: job "k": name: `,
		`job "${var.env}-db" {}`:                              `a label is not computed`,
	} {
		wantRefusal(t, jobWith("1")+text, want)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	inDirWith(t, map[string]string{"typo.hcl": "\nreplica = 1", "block.hcl": `variable "env" {}`, "word.hcl": "env = prod", "type.json": "{\n\"hosts\": 1}"})
	text := jobWith("1") + "variable \"replicas\" { type = number }\nvariable \"hosts\" { type = list(string) }\nvariable \"env\" {}"
	for given, want := range map[Var]string{
		{Name: "evn", Value: "x"}:      `-var evn: there is no variable "evn". Did you mean "env"?`,
		{Name: "replicas", Value: "x"}: `-var replicas: this does not fit the type number`,
		{Name: "hosts", Value: "a,b"}:  `-var hosts: the variable takes a list or a map`,
		{Name: "hosts", Value: "[a]"}:  `-var hosts: text needs quotes`,
		{Name: "env", Value: "\xff"}:   `not UTF-8`,
		{File: "typo.hcl"}:             `typo.hcl:2: there is no variable "replica". Did you mean "replicas"?`,
		{File: "block.hcl"}:            `block.hcl:1: a file of values has no blocks`,
		{File: "word.hcl"}:             `word.hcl:1: env: text needs quotes`,
		{File: "type.json"}:            `type.json:2: hosts: this does not fit the type list(string)`,
		{File: "-"}:                    `standard input can be read only once`,
	} {
		wantRefusal(t, text, want, given)
	}
}

func TestDirectoryIsOneSubmission(t *testing.T) {
	inDirWith(t, map[string]string{
		"shop/app.hcl":       jobWith(`"${var.env} ${local.near} ${local.far}"`),
		"shop/more.json":     `{"variable": {"env": {"default": "test"}}, "locals": {"near": "${file(\"motd\")}"}, "job": {"j": {"name": "k", "command": ["x"]}}}`,
		"shop/motd":          "near",
		"shop/prod.vars.hcl": `env = "prod"`,
		"shop/.hidden.hcl":   "?",
		"shop/old/app.hcl":   "?",
		"common/locals.hcl":  `locals { far = file("motd") }`,
		"common/motd":        "far",
		"again.hcl":          "\n" + jobWith("1"),
		"bad.hcl":            "\njob \"b\" { count = var.env }",
		"none/a.vars.json":   "{}",
	})
	file, err := Load(Input{Paths: []string{"shop", "common", "./shop/app.hcl"}})
	if err != nil || len(file.Specs) != 2 || file.Specs[0].Template.Env["V"] != "test near far" || file.DefinedIn("k") != filepath.Join("shop", "more.json") {
		t.Fatalf("got %+v, %v", file, err)
	}
	for extra, want := range map[string]string{
		"again.hcl":          `again.hcl:2: the name "j" is already taken, at shop/app.hcl:1`,
		"bad.hcl":            `bad.hcl:2: job "b": count: "test" is not a whole number`,
		"shop/prod.vars.hcl": "give it with -var-file",
		"none":               "none: the directory has no workload file",
	} {
		if _, err := Load(Input{Paths: []string{"shop", "common", extra}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %s", extra, err, want)
		}
	}
}

func TestParseComputesNothing(t *testing.T) {
	for _, text := range []string{jobWith(`file("testdata/full.hcl")`), jobWith(`"a${1 + 1}"`), sample(t, "shop.hcl"), sample(t, "shop.json")} {
		if got := refusal(t, "f", text); !strings.Contains(got, onlyPlain) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
