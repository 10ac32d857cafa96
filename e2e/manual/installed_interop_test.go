//go:build interop

package manual

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// runInstalledDemo checks the demo of an installed program, and leaves it running.
func runInstalledDemo(t *testing.T, program string) *Agent {
	t.Helper()
	first := NewAgent(t, WithAddress(DemoAddress()))
	demo := Invocation{Binary: program}.Start(t, "demo", "-bind", first.Address)
	demo.AwaitOutput("Ctrl-C")
	ExpectServing(t, first.AwaitPassing("web", 3), first.AwaitReady("web", 3))
	Must(t, Equal(strings.Count(first.Muster("logs", "primes"), "primes from"), 12))
	Must(t, cmp.Or(Contains(demo.Output(), "http://"+first.HTTPAddr()+"/ui/"), Contains(first.Get("/ui/").Body, "<title>muster</title>", "app.js")))
	Must(t, Equal(first.Get("/ui/app.js").Body == ReadText(ModuleRoot+"/agent/frontend/ui/dist/app.js"), true))
	return first
}

func TestInstalledByGo(t *testing.T) {
	t.Parallel()
	clone, commit := CloneOfThisTree(t, "v1.2.3")
	BuildIn(t, clone, "go", "install", ".")
	program := filepath.Join(OpenDir(t, Sandbox(t), "bin"), "muster")
	Must(t, cmp.Or(os.Rename(filepath.Join(clone, "bin", "muster"), program), os.RemoveAll(clone)))
	Must(t, Contains(Invocation{Binary: program}.OK(t, "version"), "muster 1.2.3 (commit "+commit+","))
	runInstalledDemo(t, program)
}

func TestInstalledFromTheDeb(t *testing.T) {
	t.Parallel()
	clone, commit := CloneOfThisTree(t, "v1.2.3-rc1")
	deb := BuildDeb(t, clone)
	root := OpenDir(t, Sandbox(t), "root")
	for _, dir := range []string{"run/systemd/system", "var/lib/dpkg", "var/lib/muster"} {
		Must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	// No systemd runs here, so this one only says what it is asked.
	systemctl := WriteFile(t, "systemctl", "#!/bin/sh\necho \"asked to $*\"\n")
	Must(t, os.Chmod(systemctl, 0o755))
	dpkg := func(args ...string) (asked []string) {
		output := Invocation{Binary: "dpkg", Env: []string{"PATH=" + filepath.Dir(systemctl) + ":" + os.Getenv("PATH")}}.OK(t,
			append([]string{"--root=" + root, "--log=" + os.DevNull, "--force-script-chrootless,not-root,bad-path"}, args...)...)
		for _, match := range regexp.MustCompile(`asked to (.*)`).FindAllStringSubmatch(output, -1) {
			asked = append(asked, match[1])
		}
		return asked
	}

	Must(t, Equal(dpkg("--install", deb), []string{"daemon-reload"}))
	program := root + "/usr/bin/muster"
	Must(t, Contains(Invocation{Binary: program}.OK(t, "version"), "muster 1.3.0-dev.", "commit "+commit+","))
	Must(t, Contains(ReadText(root+"/usr/lib/systemd/system/muster.service"), "KillMode=process"))
	Must(t, Contains(ReadText(root+"/usr/share/doc/muster/THIRD-PARTY.txt"), "github.com/hashicorp/raft v", "Mozilla Public License", "Preact"))
	first := runInstalledDemo(t, program)

	const flags = "MUSTER_FLAGS=-server\n"
	kept := []string{root + "/etc/muster/agent.env", root + "/etc/muster/muster.key", root + "/var/lib/muster/state"}
	for _, path := range kept {
		Must(t, os.WriteFile(path, []byte(flags), 0o600))
	}
	before := ProcessesOf(first.AwaitReady("web", 3))
	Must(t, Equal(dpkg("--install", deb), []string{"daemon-reload", "try-restart muster.service"}))
	Must(t, Equal(ProcessesOf(first.AwaitReady("web", 3)), before))
	ExpectServing(t, first.AwaitPassing("web", 3), first.AwaitReady("web", 3))

	Must(t, Equal(dpkg("--remove", "muster"), []string{"disable --now muster.service", "daemon-reload"}))
	Must(t, cmp.Or(Equal(ReadText(program), ""), Equal(ReadText(kept[0]), flags)))
	dpkg("--purge", "muster")
	Must(t, Equal([]string{ReadText(kept[0]), ReadText(kept[1]), ReadText(kept[2])}, []string{"", flags, flags}))
}

func TestVagrantfileIsValid(t *testing.T) {
	t.Parallel()
	lab := OpenDir(t, Sandbox(t), "lab")
	Must(t, os.CopyFS(filepath.Join(lab, "packaging"), os.DirFS(filepath.Join(ModuleRoot, "packaging"))))
	Must(t, os.WriteFile(filepath.Join(lab, "Vagrantfile"), []byte(ReadText(filepath.Join(ModuleRoot, "Vagrantfile"))), 0o644))
	Must(t, os.Symlink(MusterBinary, filepath.Join(lab, "muster")))
	vagrant := Invocation{
		Prefix: []string{"unshare", "--net", "--map-root-user"}, Binary: "vagrant",
		Env: []string{"VAGRANT_CWD=" + lab, "VAGRANT_HOME=" + filepath.Join(lab, "home"), "VAGRANT_CHECKPOINT_DISABLE=1", "CHECKPOINT_DISABLE=1"},
	}
	Must(t, Contains(vagrant.Fails(t, "validate", "--ignore-provider"), "keys/server.key"))
	Invocation{}.OK(t, "keygen", "-out", filepath.Join(lab, "keys"))
	Must(t, Contains(vagrant.OK(t, "validate", "--ignore-provider"), "validated successfully"))
}

func TestSystemdUnitIsValid(t *testing.T) {
	t.Parallel()
	unit := WriteFile(t, "muster.service", ReadText(filepath.Join(ModuleRoot, "packaging", "muster.service")))
	r := Invocation{Binary: "systemd-analyze"}.Run(t, "verify", unit)
	if r.Code != 0 || Contains(r.Stderr, "muster.service") == nil {
		t.Error(r)
	}
}

func TestTheManualBuildsIntoASite(t *testing.T) {
	t.Parallel()
	makefile := filepath.Join(ModuleRoot, "Makefile")
	for _, dir := range []string{"mk", "website"} {
		Must(t, os.CopyFS(filepath.Join(Sandbox(t), dir), os.DirFS(filepath.Join(ModuleRoot, dir))))
	}
	Invocation{Binary: "make"}.OK(t, "-f", makefile, "site")
	pages, err := filepath.Glob(filepath.Join(ModuleRoot, "website", "*.md"))
	Must(t, cmp.Or(err, Equal(len(pages) > 0, true)))
	for _, page := range pages {
		Must(t, Contains(ReadText(filepath.Join(Sandbox(t), "site", "html", strings.TrimSuffix(filepath.Base(page), ".md")+".html")), "<h1"))
	}
}

func followTutorial(t *testing.T, page string, env ...string) {
	t.Helper()
	isolated := filepath.Join(ModuleRoot, ".ci", "isolated")
	NewReader(t, []string{isolated}, env...).Follow(page)
}

func TestTutorialOfAFirstCluster(t *testing.T) {
	t.Parallel()
	followTutorial(t, "tutorial-first-cluster.md")
}

func TestTutorialOfGames(t *testing.T) {
	t.Parallel()
	followTutorial(t, "tutorial-games.md")
}

func TestTutorialOfTwoRegions(t *testing.T) {
	t.Parallel()
	followTutorial(t, "tutorial-regions.md")
}

func TestTutorialOfSpark(t *testing.T) {
	// JVMs that live for seconds are better off without their optimising compiler.
	java, err := exec.LookPath("java")
	home := OpenDir(t, Sandbox(t), "java")
	Must(t, cmp.Or(err, os.Mkdir(home+"/bin", 0o755)))
	Must(t, os.WriteFile(home+"/bin/java", []byte("#!/bin/sh\nexec "+java+` -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "$@"`), 0o755))
	followTutorial(t, "tutorial-spark.md", "SPARK_HOME="+hadooptest.SparkHome(t), "JAVA_HOME="+home)
}

func TestTutorialOfTerraform(t *testing.T) {
	t.Parallel()
	followTutorial(t, "tutorial-terraform.md", "HOME="+OpenDir(t, Sandbox(t), "home"),
		"XDG_DATA_HOME=", "XDG_CONFIG_HOME=", "TF_CLI_CONFIG_FILE=", "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color")
}
