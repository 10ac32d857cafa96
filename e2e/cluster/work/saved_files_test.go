package work

import (
	"cmp"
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
