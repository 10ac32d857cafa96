package e2e

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestAFileAsPeopleWriteItRuns(t *testing.T) {
	t.Parallel()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, cmp.Or(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/shell", Linkname: "shell3"}),
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/shell3", Linkname: "/bin/sh"}),
		w.Close(),
	))
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }))
	defer files.Close()
	a := startDev(t)
	a.muster("apply", writeFile(t, "JOB.HCL", fmt.Sprintf(`job "venv" {
	  command = ["sh", "-c", "venv/bin/shell -c 'echo $GREETING on $MUSTER_PORT_A_B'"]
	  cpu     = "500m"
	  env { GREETING = "hello" }
	  port "a_b" { protocol = "UDP" }
	  artifact "venv" {
	    url      = "%s/VENV.TAR"
	    checksum = "SHA256:%X"
	  }
	}`, files.URL, sha256.Sum256(archive.Bytes()))))
	containers, err := a.containers("venv")
	must(t, err)
	must(t, equal(containers[0].Resources.MilliCPU, 500))
	must(t, contains(a.muster("logs", "venv"), fmt.Sprint("hello on ", containers[0].Ports["a_b"])))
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
		if err := contains(invocation{}.fails(t, "validate", writeFile(t, "file", text)), want); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestPlanShowsRunsAndWhatCannotFit(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	planned := a.command("TZ=UTC").ok(t, "plan", writeFile(t, "plan.hcl", `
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
	must(t, equal(len(regexp.MustCompile(`\d\d:04:30 UTC`).FindAllString(hourly, -1)), 3))
	must(t, equal(strings.Contains(hourly, "warning"), false))
	must(t, contains(huge, "no node could fit a container of 500 cpu", "1 node with too little cpu", `write "500m"`, `key "zome"`))
}

func TestFlagsThatWouldDoNothingAreRefused(t *testing.T) {
	t.Parallel()
	a := startDev(t, withKeys(keygen(t)), withoutWork)
	for line, want := range map[string]string{
		"kv get -separator : a":                           "-separator has no effect",
		"kv get -keys -detailed a":                        "-detailed has no effect",
		"kv put -modify-index 0 a b":                      "needs -cas",
		"watch -type nodes -tag a":                        "-tag has no effect with -type=nodes",
		"watch -type key -key a -filter b":                "-filter has no effect",
		"catalog services -node a -node-meta b=c":         "-node-meta has no effect",
		"maint -enable -json":                             "-json has no effect",
		"delete -queue -force a":                          "-force has no effect",
		"status -all":                                     "-all has no effect",
		"acl policy delete -name a b":                     "-name and b both name the policy",
		"acl token delete -self -id a":                    "both name the token",
		"acl token read -self=false":                      "say which token",
		"acl token update anonymous -accessor a":          "cannot change",
		"operator raft remove-peer -id a b":               "both name the server",
		"claim arena -select mode=duel -select mode=team": `"mode" is given twice`,
		"run -timeout -1s true":                           "is negative",
		"run -memory 512m true":                           "is ambiguous",
	} {
		if err := contains(a.refuses(strings.Fields(line)...), want); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	loose := writeFile(t, "s.hcl", "service { name = \"s\" }\ncheck {\nname = \"c\"\nttl = \"1m\"\n}\n")
	must(t, contains(a.refuses("services", "register", loose), "1 check outside any service"))

	a.muster("acl", "policy", "create", "-name", "p", "-rules", `operator = "write"`)
	must(t, equal(strings.Contains(a.muster("acl", "policy", "update", "p", "-rules", ""), "operator"), false))
}

func TestALimitedTokenIsToldWhatItCannotSee(t *testing.T) {
	t.Parallel()
	a := startDev(t, withKeys(keygen(t)))
	a.muster("apply", writeWorkload(t, "queue \"team\" {}\njob \"j\" { command = [\"true\"] }"))
	a.muster("acl", "policy", "create", "-name", "team", "-rules", `queue "team" { policy = "read" }`)
	token, err := a.api().CreateToken(t.Context(), &api.Token{Links: api.Links{Policies: []api.Link{{Name: "team"}}}})
	must(t, err)
	for _, command := range []string{"nodes", "status", "queues"} {
		got := a.try(command, "-token", token.SecretID)
		must(t, contains(got.Stderr, "this token may not see every"))
		must(t, equal(strings.Contains(got.Stdout, "No node") || strings.Contains(got.Stdout, "There are no"), false))
		must(t, equal(a.try(command).Stderr, ""))
	}
}

func TestARefusedClaimCountsWhatDrains(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	a.muster("apply", writeWorkload(t, `fleet "arena" { command = %s }`, idleStandIn.hcl()))
	held := a.claim("arena", api.ClaimRequest{})
	a.muster("scale", "arena", "0")
	a.awaitContainer(held.ID, "to drain", isDraining)
	_, err := a.api().Claim(t.Context(), "arena", api.ClaimRequest{Selectors: []api.Selector{{Allocated: true}}})
	must(t, contains(fmt.Sprint(err), "0 ready, 1 claimed, 1 draining"))
}

func TestTerraformInstallPicksNoHostByItself(t *testing.T) {
	t.Parallel()
	home := sandbox(t)
	must(t, contains(invocation{}.withEnv("PATH="+home, "HOME="+home).fails(t, "terraform", "install"), "neither tofu nor terraform is on PATH", "-host"))
}
