package harness

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// TarGzOf archives files that anybody may run. A name that ends in "/" is a directory that anybody may write to.
func TarGzOf(t testing.TB, files map[string]string) []byte {
	var archive bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	w := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}
		if strings.HasSuffix(name, "/") {
			header.Mode = 0o1777
		}
		Must(t, w.WriteHeader(header))
		_, err := w.Write([]byte(files[name]))
		Must(t, err)
	}
	Must(t, cmp.Or(w.Close(), compressor.Close()))
	return archive.Bytes()
}

// LibrariesOf returns a layer with what a program of this machine is linked to.
func LibrariesOf(program string) map[string]string {
	layer := map[string]string{}
	libraries, _ := exec.Command("ldd", program).Output() // a static program has none
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		layer[library[1:]] = ReadText(library)
	}
	return layer
}

// ShellImage has this machine's shell as its entry point, a few tools, and then the given layers.
func ShellImage(t testing.TB, layers ...map[string]string) v1.Image {
	base := map[string]string{"tmp/": "", "etc/passwd": "root:x:0:0::/:\nweb:x:33:44::/:\n", "old/file": "", "gone": ""}
	maps.Copy(base, ProgramsLayer(t, "sh", "cat", "id", "ls", "sleep", "head", "tail"))
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{
		Entrypoint: []string{"sh", "-c"}, Cmd: []string{`echo "$FROM_IMAGE $PWD"; cat /version`}, Env: []string{"FROM_IMAGE=yes"}, WorkingDir: "/tmp",
	}})
	Must(t, err)
	for _, files := range append([]map[string]string{base}, layers...) {
		image = withLayer(t, image, TarGzOf(t, files))
	}
	return image
}

// WithEntries adds a layer of what has no content, such as links, and directories with owners.
func WithEntries(t testing.TB, image v1.Image, entries ...tar.Header) v1.Image {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range entries {
		Must(t, w.WriteHeader(&entry))
	}
	Must(t, w.Close())
	return withLayer(t, image, archive.Bytes())
}

func withLayer(t testing.TB, image v1.Image, archive []byte) v1.Image {
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil })
	Must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	Must(t, err)
	return image
}

// PrivateRegistry lets in the user "me" with the password "secret".
type PrivateRegistry struct {
	*httptest.Server
	t testing.TB
	// Forged, if set, is served in place of one blob.
	Forged atomic.Pointer[ForgedBlob]
}

type ForgedBlob struct {
	Digest  string
	Content []byte
}

func StartRegistry(t testing.TB) *PrivateRegistry {
	r, handler := &PrivateRegistry{t: t}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if user, password, _ := req.BasicAuth(); user != "me" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if forged := r.Forged.Load(); forged != nil && strings.HasSuffix(req.URL.Path, forged.Digest) {
			_, _ = w.Write(forged.Content)
		} else {
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// Push returns the settings of a container that runs the image.
func (r *PrivateRegistry) Push(tag string, image v1.Image) string {
	ref, err := name.ParseReference(r.Listener.Addr().String() + "/" + tag)
	Must(r.t, err)
	Must(r.t, remote.Write(ref, image, remote.WithAuth(&authn.Basic{Username: "me", Password: "secret"})))
	return fmt.Sprintf("image = %q\nimage_auth_kv = \"login\"\n", ref)
}

func StartImageNode(t testing.TB, flags ...string) *Agent {
	a := StartServers(t, 1, WithFlags(flags...))[0]
	Must(t, a.Put("/v1/kv/login", "me:secret\n").Err)
	return a
}

func Script(text string) string { return fmt.Sprintf("command = [%q]\n", text) }

// ArchiveOf saves an image, and returns its path.
func ArchiveOf(t testing.TB, image v1.Image) string {
	path := filepath.Join(OpenDir(t, Sandbox(t), "image"), "image.tar")
	Must(t, tarball.WriteToFile(path, name.MustParseReference("test:1"), image))
	return path
}

// ProgramsLayer has programs of this machine in /bin, with their libraries.
func ProgramsLayer(t testing.TB, names ...string) map[string]string {
	layer := map[string]string{}
	for _, name := range names {
		path, err := exec.LookPath(name)
		Must(t, err)
		layer["bin/"+filepath.Base(name)] = ReadText(path)
		maps.Copy(layer, LibrariesOf(path))
	}
	return layer
}

// Configured returns the image with another configuration.
func Configured(t testing.TB, image v1.Image, config v1.Config) v1.Image {
	image, err := mutate.Config(image, config)
	Must(t, err)
	return image
}
