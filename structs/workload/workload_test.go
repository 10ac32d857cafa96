package workload

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var fullSpecs = []structs.Spec{{
	Kind: structs.Fleet, Name: "web", Queue: "live", Count: new(3), Options: structs.Options{LostAfter: 2 * structs.Minute},
	Labels: map[string]string{"example.com/team": "edge"},
	Update: structs.Update{
		Strategy: structs.Canary, Surge: "2", Unavailable: "10%", Canaries: "1", MinUptime: new(5 * structs.Second), Deadline: new(structs.Duration(0)),
	},
	Template: structs.Template{
		Command:   []string{"httpd", "-p", "$(MUSTER_ADDRESS):$(MUSTER_PORT_HTTP)"},
		Env:       map[string]string{"GREETING": "grüß dich", "VERSION": "1.10", "DEBUG": "true"},
		Resources: structs.Resources{CPU: 250, Memory: 64 * structs.MiB},
		Ports:     []structs.Port{{Name: "http", Protocol: "tcp"}, {Name: "game", Protocol: "udp", Static: 7777}},
		Checks: []structs.Check{
			{Name: "up", Port: "http", HTTP: "/health", Interval: 500 * structs.Millisecond, Timeout: structs.Second, Failures: 3},
			{Name: "open", Port: "http", Interval: 2 * structs.Second, Timeout: 2 * structs.Second, Failures: 2},
		},
		ServicePort: "http", Tags: []string{"traefik.enable=true"}, Meta: map[string]string{"team-name": "edge"},
		ShutdownDelay: new(structs.Duration(0)), Grace: new(90 * structs.Second),
	},
}, {
	Kind: structs.Job, Name: "bake", Queue: "default", Count: new(1), Options: structs.Options{LostAfter: structs.Minute},
	Template: structs.Template{
		Command:       []string{"sh", "-c", "echo ${HOME}\ncurl -w %{http_code}\n"},
		Resources:     structs.Resources{CPU: 100, Memory: 256 * structs.MiB},
		ShutdownDelay: new(structs.Duration(0)), Grace: new(10 * structs.Second),
	},
}}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	testutil.Must(t, err)
	return string(text)
}

func TestEverySettingIsReadHoweverTheFileWasSaved(t *testing.T) {
	for _, name := range []string{"full.hcl", "full.json"} {
		clean := sample(t, name)
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		testutil.Must(t, err)
		for variant, text := range map[string]string{
			"clean":            clean,
			"byte-order mark":  "\ufeff" + clean,
			"CRLF":             crlf,
			"UTF-16":           utf16,
			"trailing blanks":  strings.ReplaceAll(clean, "\n", " \t\n"),
			"leading lines":    "\n\n" + clean,
			"no final newline": strings.TrimSpace(clean),
		} {
			// Standard input has no extension to go by.
			file, err := Parse("-", []byte(text))
			if err != nil {
				t.Errorf("%s, %s: %v", name, variant, err)
			} else if !reflect.DeepEqual(file.Specs, fullSpecs) {
				t.Errorf("%s, %s:\n got %+v\nwant %+v", name, variant, file.Specs, fullSpecs)
			}
		}
	}
}

func TestCountOfZeroDiffersFromNone(t *testing.T) {
	file, err := Parse("f.hcl", []byte("fleet \"a\" { command = [\"x\"] }\nfleet \"b\" {\ncommand = [\"x\"]\ncount = 0\n}"))
	testutil.Must(t, err)
	if a, b := file.Specs[0].Count, file.Specs[1].Count; a != nil || b == nil || *b != 0 {
		t.Errorf("the counts are %v and %v, want none and 0", a, b)
	}
}

// refusal returns the text of the error that a file must give.
func refusal(t *testing.T, name, text string) string {
	t.Helper()
	_, err := Parse(name, []byte(text))
	if structs.CodeOf(err) != structs.Invalid {
		t.Fatalf("Parse(%.200q) = %v, want a refusal", text, err)
	}
	return err.Error()
}

func TestBadSettingIsShownWithItsLine(t *testing.T) {
	for line, want := range map[string]string{
		`memroy = "1GiB"`:               `fleet "web": "memroy" is unknown here. Did you mean "memory"?`,
		`chek "up" {}`:                  `Did you mean "check"?`,
		`telemetry { at = 4 }`:          `"telemetry" is unknown here; the valid names are queue, count, command`,
		`port "p" { prtocol = "udp" }`:  `port "p": "prtocol" is unknown here. Did you mean "protocol"?`,
		`tags { A = "b" }`:              `tags is not a block; write tags = `,
		`env "A" { value = "b" }`:       `env holds only names with values`,
		`memory = "512m"`:               `"512m" is ambiguous; write "512MiB" for powers of 1024, as Docker reads it, or "512MB"`,
		`spread = true`:                 `spread: it is not on, off or a number`,
		`tags = ["on-$(MUSTER_NODE)"]`:  `tags: $(MUSTER_NODE) is replaced only in command`,
		`file "f" { content = "${A}" }`: `write $${...} to keep it as it is, for a program`,
		`port = 80`:                     `port is a block; write port "name" {`,
		`port {}`:                       `Missing name for port`,
		`count = 1.5`:                   `count: "1.5" is not a whole number`,
		`count = -1`:                    `count: -1 is outside 0 to 1000000`,
		`count = 1e999999`:              `count: 1e999999 is out of range`,
		`count = 2 * 3`:                 `an agent takes only plain values`,
		`count = [1]`:                   `count: this must be a single string or number`,
		`queue = live`:                  `queue: text needs quotes; write "live"`,
		`queue = 'live'`:                `Single quotes are not valid`,
		`memory = 64MiB`:                `needs quotes; write "64MiB"`,
		`memory = 64`:                   `memory: 64 has no unit`,
		`grace = 10`:                    `grace: "10" is not a duration`,
		`grace = "-1s"`:                 `grace: -1s is outside`,
		`tags = "a, b"`:                 `tags: this must be a list, such as ["a", "b"]`,
		`tags = [null]`:                 `tags: this must be a single string`,
		`env = ["A=b"]`:                 `env: this must be names with values`,
		`env = { A = 1, A = 2 }`:        `env: the name "A" is already taken`,
		`env = { A = "${HOME}" }`:       `write $${...} to pass it on to a shell, or $(NAME)`,
		`env = { A = "${X:-'a'}" }`:     `write $${...}`,
		`env = { A = "%{http_code}" }`:  `write %%{...}`,
		`env = { A = "$(MUSTER_NOD)" }`: `Did you mean "MUSTER_NODE"?`,
		`service_port = "htp"`:          `service_port: there is no port "htp" among ["http"]. Did you mean "http"?`,
		`port "Admin" {}`:               `port "Admin": "Admin" cannot name a port`,
		`check "up" { http = "up" }`:    `fleet "web": check "up": http: "up" is not a path`,
		`check "up" { tcp = false }`:    `check "up": tcp: a check is of one kind`,
		`check "up" { tcp = "yes" }`:    `"yes" is neither true nor false`,

		`cpu = 0`:                        `cpu: 0 cores is outside`,
		`memory = "0MiB"`:                `memory: "0MiB" is outside`,
		`queue = ""`:                     `queue: it cannot be empty`,
		`service_port = ""`:              `service_port: it cannot be empty`,
		`lost_after = "0s"`:              `lost_after: it cannot be 0s`,
		`port "p" { static = 0 }`:        `static: it cannot be 0`,
		`port "p" { protocol = "" }`:     `protocol: it cannot be empty`,
		`check "up" { port = "" }`:       `port: it cannot be empty`,
		`check "up" { http = "" }`:       `http: it cannot be empty`,
		`check "up" { failures = 0 }`:    `failures: it cannot be 0`,
		`check "up" { interval = "0s" }`: `interval: it cannot be 0s`,
		`check "up" { timeout = 0 }`:     `timeout: it cannot be 0`,
	} {
		got := refusal(t, "web.hcl", "fleet \"web\" {\ncommand = [\"httpd\"]\nport \"http\" {}\n"+line+"\n}\n")
		if !strings.HasPrefix(got, "web.hcl:4: ") || !strings.Contains(got, want) ||
			!strings.HasSuffix(got, "\n    4 | "+line) || strings.Count(got, "web.hcl:") != 1 {
			t.Errorf("%s: got\n%s\nwant one problem, on line 4, with %s", line, got, want)
		}
	}
}

func TestRefusalsInFull(t *testing.T) {
	for name, tc := range map[string]struct{ text, want string }{
		"empty.hcl":  {"# nothing\n", `empty.hcl: the file defines nothing; add a block such as job "hello" { command = ["echo", "hello"] }`},
		"latin1.hcl": {"\n# gr\xfc\xdf\n", `latin1.hcl: line 2 is not UTF-8 text; save the file as UTF-8`},
		"volume.hcl": {`volume "data" {}`, `volume.hcl:1: "volume" is unknown here; the valid names are queue, fleet, job, variable, locals
    1 | volume "data" {}`},
		"words.hcl": {`job "a" { command = "sleep 60" }`, `words.hcl:1: job "a": command: this must be a list, such as ["sleep", "60"]
    1 | job "a" { command = "sleep 60" }`},
		"shell.hcl": {`job "a" { command = "a | b" }`, `shell.hcl:1: job "a": command: this must be a list, such as ["sh", "-c", "a | b"]
    1 | job "a" { command = "a | b" }`},
		"left-out.hcl": {"\njob \"a\" {\n}", `left-out.hcl:2: job "a": command: give the program and its arguments, such as ["sleep", "60"]
    2 | job "a" {`},
		"twice.hcl": {"job \"a\" { command = [\"x\"] }\n\nfleet \"a\" {}", `twice.hcl:3: the name "a" is already taken, on line 1; rename or remove one
    1 | job "a" { command = ["x"] }
    3 | fleet "a" {}`},
		"ports.hcl": {"job \"a\" {\nport \"p\" {}\nport \"p\" {}\n}", `ports.hcl:3: job "a": the name "p" is already taken, on line 2; rename or remove one
    2 | port "p" {}
    3 | port "p" {}`},
		"job-check.hcl": {"job \"a\" {\ncommand = [\"x\"]\ncheck \"up\" {}\n}",
			`job-check.hcl:3: job "a": a job is not in the catalog, so it takes no check; remove it, or make this a fleet
    3 | check "up" {}`},
		"several.hcl": {"job \"a\" {\ncpu = \"x\"\ncont = 1\n}", `several.hcl:2: job "a": cpu: "x" is not a number of cores, such as 0.5, 2 or "500m"
    2 | cpu = "x"
several.hcl:3: job "a": "cont" is unknown here. Did you mean "count"?
    3 | cont = 1`},
		"name.json": {"{\"job\": {\"a\": {\n\"comand\": []}}}", `name.json:2: job "a": "comand" is unknown here. Did you mean "command"?
    2 | "comand": []}}}`},
		"field.json": {"{\"job\": {\"a\": {\"command\": [\"x\"],\n\"count\": 0}}}", `field.json:2: job "a": count: a job runs at least once, not 0 times
    2 | "count": 0}}}`},
		"comma.json": {"{\"job\": {},\n}", `comma.json:2: this is not valid JSON: remove the comma before the closing bracket
    2 | }`},
		"shell.json": {`{"job": {"a": {"command": ["${X}"]}}}`, `shell.json:1: job "a": command: ` + interpolationAdvice("command") + `
    1 | {"job": {"a": {"command": ["${X}"]}}}`},
	} {
		if got := refusal(t, name, tc.text); got != tc.want {
			t.Errorf("got\n%s\nwant\n%s", got, tc.want)
		}
	}
}

func TestRead(t *testing.T) {
	if file, err := Read("testdata/full.json"); err != nil || !reflect.DeepEqual(file.Specs, fullSpecs) {
		t.Errorf("Read = %+v, %v", file, err)
	}
	if _, err := Read("testdata/absent.hcl"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Read of a missing file = %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		sample(f, "full.hcl"), sample(f, "full.json"), "", "{", "\xff\xfe{\x00", `{"job": {"a": [null, 1]}, "fleet": []}`,
		sample(f, "shop.hcl"), sample(f, "shop.json"),
		`job "a" { command = "x ${y" }`, "job \"a\" {\n env = { (a) = -1, b.c = <<E\nE\n }\n}", `job "a" { count = -1[0].a }`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse("fuzz", text)
		if err != nil {
			if structs.CodeOf(err) != structs.Invalid || !strings.HasPrefix(err.Error(), "fuzz:") {
				t.Fatalf("the error is not a refusal that names the file: %v", err)
			}
			return
		}
		again, _ := Parse("fuzz", text)
		sent := wire.Submission{Queues: again.Queues, Specs: again.Specs}
		if err := sent.Normalize(); err != nil || !reflect.DeepEqual(sent.Specs, file.Specs) {
			t.Fatalf("a server would refuse or change what was accepted: %v\n%+v\n%+v", err, file.Specs, sent.Specs)
		}
	})
}
