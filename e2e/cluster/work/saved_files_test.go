package work

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func asUTF16(order unicode.Endianness, text string) string {
	wide, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text) // the tests' text is valid
	return wide
}

// editors save a text in ways that must not change its meaning.
var editors = map[string]func(string) string{
	"Notepad":        func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	"PowerShell":     func(text string) string { return asUTF16(unicode.LittleEndian, strings.ReplaceAll(text, "\n", "\r\n")) },
	"big-endian, CR": func(text string) string { return asUTF16(unicode.BigEndian, strings.ReplaceAll(text, "\n", "\r")) },
	"pasted":         func(text string) string { return strings.ReplaceAll(text, "\n", " \t\n") },
}

func TestFilesMeanTheSameHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	const (
		workload = "job \"j\" {\n  command = [\"é\"]\n  file \"f\" {\n    content = <<E\na\nE\n  }\n}\n"
		rules    = "key \"é\" {\n  policy = \"read\"\n}\n"
	)
	for editor, save := range editors {
		t.Run(editor, func(t *testing.T) {
			t.Parallel()
			file := func(name, text string) string { return WriteFile(t, name, save(text)) }
			key := file("server.key", ReadText(keys.Path("server.key")))
			Must(t, os.Chmod(key, 0o600))
			a := StartDev(t, WithKeys(keys), WithoutWork,
				WithFlags("-key-file", key, "-config-file", file("agent.hcl", "node_meta {\n  city = \"Zürich\"\n}\n")))
			overTLS := Invocation{}.WithEnv("MUSTER_HTTP_ADDR=https://"+a.HTTPSAddr(),
				"MUSTER_CACERT="+file("ca.pem", ReadText(keys.Path("ca.pem"))), "MUSTER_TOKEN_FILE="+file("token", keys.Token()+"\n"))
			overTLS.OK(t, "kv", "import", "@"+file("kv.json", "[\n{\"key\": \"é\", \"value\": \"aGk=\"}\n]\n"))
			a.Muster("apply", "-detach", file("j.hcl", workload))
			a.Muster("acl", "policy", "create", "-name=p", "-rules", "@"+file("p.hcl", rules))
			a.Muster("services", "register", file("s.hcl", "service {\n  name = \"thé\"\n}\n"))
			var policy struct{ Rules string }
			piped := a.Command()
			piped.Stdin = save(workload)
			Must(t, cmp.Or(
				a.Put("/v1/agent/service/register", save("{\n\"Name\": \"café\"\n}\n")).Err,
				a.Get("/v1/acl/policy/name/p").Decode(&policy), Equal(policy.Rules, rules),
				Contains(a.Get("/v1/agent/self").Body, `"Zürich"`),
				Contains(a.Get("/v1/agent/services").Body, `"thé"`, `"café"`),
				a.HoldsKey("é", "hi"),
				Contains(a.Muster("apply", "-detach", WriteFile(t, "j.hcl", workload)), "unchanged"),
				Contains(piped.OK(t, "apply", "-detach", "-"), "unchanged"),
			))
		})
	}
}

func TestSlipsInFilesAreNamed(t *testing.T) {
	t.Parallel()
	job := func(setting string) string { return "job \"j\" {\n  command = [\"a\"]\n  " + setting + "\n}\n" }
	for text, want := range map[string]string{
		"server = true\nnode_name = \"caf\xe9\"": "line 2 is not UTF-8",
		"server = true\nnode_name = “a”":         ":2: U+201C '“' is out of place",
		`node_name = 'a'`:                        "straight double quotes",
		`data_dir = "C:\muster"`:                 `write \\`,
		`retry_interval = "1d"`:                  `"48h"`,
		`server = "yes"`:                         "neither true nor false",
		`memory = 8192`:                          "has no unit",
		"// note\n{}":                            "JSON has no comments",
		"{\n\"server\": true,\n}":                "remove the comma",
		`{"retry_join": ["a", ]}`:                "remove the comma",
		job(`grace = "30 S"`):                    "with no space",
		job(`memory = "1,5GB"`):                  `"1.5GB"`,
	} {
		if err := Contains(Invocation{}.Fails(t, "validate", WriteFile(t, "file.hcl", text)), want); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	Invocation{}.OK(t, "validate", WriteFile(t, "agent.json", `{"ports": {"http": 8500.0}, "memory": "8 gib", "bind_addr": "127.0.0.1"}`))

	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	// It shrinks when it is decoded, so that its first half would be within the limit.
	long := a.Command()
	long.Stdin = strings.Repeat("# \r\n", 1<<18) + `key "" { policy = "deny" }`
	marked, _ := json.Marshal("\ufeffoperator = \"read\"\r\n")
	Must(t, cmp.Or(
		Contains(long.Fails(t, "acl", "policy", "create", "-name=p", "-rules=-"), "larger than the limit"),
		Contains(long.Fails(t, "apply", "-"), "limit"),
		Contains(a.Refuses("acl", "policy", "create", "-name=p", "-rules", "@"+WriteFile(t, "p.hcl", "\n")), "is empty"),
		Contains(a.Refuses("kv", "import", "[\n{\"key\": \"a\", \"flags\": [1]}]"), "line 2: flags cannot be a JSON array"),
		a.Put("/v1/acl/policy", `{"Name": "marked", "Rules": `+string(marked)+`}`).Err,
	))
}
