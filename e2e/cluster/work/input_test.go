package work

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAFileAsPeopleWriteItRuns(t *testing.T) {
	t.Parallel()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	Must(t, cmp.Or(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/shell", Linkname: "shell3"}),
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/shell3", Linkname: "/bin/sh"}),
		w.Close(),
	))
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }))
	defer files.Close()
	a := StartDev(t)
	a.Muster("apply", WriteFile(t, "JOB.HCL", fmt.Sprintf(`job "venv" {
	  command = ["sh", "-c", "venv/bin/shell -c 'echo $GREETING on $MUSTER_PORT_A_B'"]
	  cpu     = "500m"
	  env { GREETING = "hello" }
	  port "a_b" { protocol = "UDP" }
	  artifact "venv" {
	    url      = "%s/VENV.TAR"
	    checksum = "SHA256:%X"
	  }
	}`, files.URL, sha256.Sum256(archive.Bytes()))))
	containers, err := a.Containers("venv")
	Must(t, err)
	Must(t, Equal(containers[0].Resources.MilliCPU, 500))
	Must(t, Contains(a.Muster("logs", "venv"), fmt.Sprint("hello on ", containers[0].Ports["a_b"])))
}

func TestMisreadableFilesAreRefused(t *testing.T) {
	t.Parallel()
	job := func(setting string) string { return "job \"j\" {\n  command = [\"a\"]\n  " + setting + "\n}\n" }
	for text, want := range map[string]string{
		job(`memory = "512m"`):                         `"512MiB" for powers of 1024`,
		job(`spread = true`):                           `write "node"`,
		job(`schedule = "30 4 * * * *"`):               `write "30 4 * * * ?"`,
		job(`schedule = "30 25 * * *"`):                `its hour is "25"; give 0 to 23`,
		job(`file "f" { content = "${MUSTER_NODE}" }`): "only into command, entrypoint and env",
		job(`group "g" {}`):                            "from-nomad.md",
		"services:\n  web:\n    image: nginx\n":        "from-compose.md",
		"apiVersion: agones.dev/v1\nkind: Fleet\n":     "from-agones.md",
	} {
		if err := Contains(Invocation{}.Fails(t, "validate", WriteFile(t, "file", text)), want); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestPlanShowsRunsAndWhatCannotFit(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	planned := a.Command("TZ=UTC").OK(t, "plan", WriteFile(t, "plan.hcl", `
		job "hourly" {
		  command  = ["true"]
		  schedule = "30 4 * * * ?"
		}
		fleet "huge" {
		  command = ["true"]
		  cpu     = 500
		  spread  = "zome"
		}`))
	hourly, huge, _ := strings.Cut(planned, "fleet huge")
	Must(t, Equal(len(regexp.MustCompile(`\d\d:04:30 UTC`).FindAllString(hourly, -1)), 3))
	Must(t, Equal(strings.Contains(hourly, "warning"), false))
	Must(t, Contains(huge, "no node could fit a container of 500 cpu", "1 node with too little cpu", `write "500m"`, `key "zome"`))
}

func TestALimitedTokenIsToldWhatItCannotSee(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)))
	a.Muster("apply", WriteWorkload(t, "queue \"team\" {}\njob \"j\" { command = [\"true\"] }"))
	a.Muster("acl", "policy", "create", "-name", "team", "-rules", `queue "team" { policy = "read" }`)
	token, err := a.API().CreateToken(t.Context(), &api.Token{Links: api.Links{Policies: []api.Link{{Name: "team"}}}})
	Must(t, err)
	for _, command := range []string{"nodes", "status", "queues"} {
		got := a.Try(command, "-token", token.SecretID)
		Must(t, Contains(got.Stderr, "this token may not see every"))
		Must(t, Equal(strings.Contains(got.Stdout, "No node") || strings.Contains(got.Stdout, "There are no"), false))
		Must(t, Equal(a.Try(command).Stderr, ""))
	}
}

func TestARefusedClaimCountsWhatDrains(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WriteWorkload(t, `fleet "arena" { command = %s }`, IdleStandIn.HCL()))
	held := a.Claim("arena", api.ClaimRequest{})
	a.Muster("scale", "arena", "0")
	a.AwaitContainer(held.ID, "to drain", IsDraining)
	_, err := a.API().Claim(t.Context(), "arena", api.ClaimRequest{Selectors: []api.Selector{{Allocated: true}}})
	Must(t, Contains(fmt.Sprint(err), "0 ready, 1 claimed, 1 draining"))
}

func TestTerraformInstallPicksNoHostByItself(t *testing.T) {
	t.Parallel()
	home := Sandbox(t)
	Must(t, Contains(Invocation{}.WithEnv("PATH="+home, "HOME="+home).Fails(t, "terraform", "install"), "neither tofu nor terraform is on PATH", "-host"))
}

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
