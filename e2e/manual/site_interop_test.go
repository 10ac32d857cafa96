//go:build interop

package manual

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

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
