package work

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
