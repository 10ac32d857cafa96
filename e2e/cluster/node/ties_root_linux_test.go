//go:build root

package node

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// forgery has its own layers, and another image's configuration.
type forgery struct {
	v1.Image
	victim v1.Image
}

func (f forgery) RawConfigFile() ([]byte, error) { return f.victim.RawConfigFile() }

func TestMountsAndArchivesUnderATiedPathGoOnlyToItsQueues(t *testing.T) {
	t.Parallel()
	a, dir := startTiedNode(t)
	private := ShellImage(t, map[string]string{"version": "private"})
	forged := forgery{ShellImage(t, map[string]string{"version": "forged"}), private}
	for path, image := range map[string]v1.Image{"/eng/app.tar": private, "/open/app.tar": ShellImage(t), "/open/forged.tar": forged} {
		Must(t, tarball.WriteToFile(dir+path, name.MustParseReference("app"), image))
	}
	const eng, ops = "queue = \"eng.web\"\n", "queue = \"ops\"\n"
	archive := func(path string) string { return fmt.Sprintf("image = \"file://%s\"\n", dir+path) }
	mount := func(path string) string {
		return fmt.Sprintf("mount \"/m\" {\nsource = %q\nread_only = true\n}\n", dir+path)
	}
	open := archive("/open/app.tar")
	Must(t, cmp.Or(
		Equal(outputOf(a, "owner", eng+archive("/eng/app.tar")+mount("/eng")+Script("cat /version /m/data")), "privateeng's"),
		Equal(outputOf(a, "beside", ops+open+mount("/open")+Script("ls /m/app.tar; ! cat /m/link/data 2> /dev/null")), "/m/app.tar\n"),
		Contains(failureOf(a, "linked-mount", ops+open+mount("/open/link/data")), "closed to this queue"),
		Contains(failureOf(a, "linked-archive", ops+archive("/open/link/app.tar")), "closed to this queue"),
		Contains(failureOf(a, "forged", ops+archive("/open/forged.tar")), "layer 2: its digest is"),
	))
	awaitTied(a, dir, "mount", open+mount("/eng"))
	awaitTied(a, dir, "above", open+mount(""))
	awaitTied(a, dir, "archive", archive("/eng/app.tar"))
}
