//go:build root

package node

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// imageStore holds images for the registries that a test puts in front of it.
type imageStore struct {
	http.Handler
	t    *testing.T
	host string
}

func startImageStore(t *testing.T) *imageStore {
	s := &imageStore{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0))), t: t}
	s.host = serve(t, s.ServeHTTP)
	return s
}

func serve(t *testing.T, handler http.HandlerFunc) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (s *imageStore) push(tag string, image remote.Taggable) {
	ref, err := name.ParseReference(s.host + "/" + tag)
	Must(s.t, err)
	Must(s.t, remote.Push(ref, image))
}

func (s *imageStore) answer(r *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, r)
	return answer
}

func blobOf(t *testing.T, image v1.Image, layer int) string {
	manifest, err := image.Manifest()
	Must(t, err)
	return manifest.Layers[layer].Digest.String()
}

func imageAt(host, tag string) string { return fmt.Sprintf("image = \"%s/%s\"\n", host, tag) }

func TestAPullOutlastsCutsAndRateLimitsAndShowsItsProgress(t *testing.T) {
	t.Parallel()
	store, image := startImageStore(t), ShellImage(t, map[string]string{"version": "one"})
	store.push("app:1", image)
	base, top := blobOf(t, image, 0), blobOf(t, image, 1)
	var (
		baseTries, topTries atomic.Int32
		limitedAt, pause    atomic.Int64
	)
	topAsked, shown := make(chan struct{}), make(chan struct{})
	await := func(r *http.Request, event chan struct{}) {
		select {
		case <-event:
		case <-r.Context().Done():
		}
	}
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch blob := path.Base(r.URL.Path); {
		case blob == base && baseTries.Add(1) == 1:
			await(r, topAsked) // which a pull of one layer after another would never do
			cut(w, store.answer(r).Body.Bytes())
		case blob == base:
			store.ServeHTTP(w, r)
		case blob == top && topTries.Add(1) == 1:
			close(topAsked)
			limitedAt.Store(time.Now().UnixNano())
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case blob == top:
			pause.Store(time.Now().UnixNano() - limitedAt.Load())
			await(r, shown)
			fallthrough
		default:
			store.ServeHTTP(w, r)
		}
	})
	a := StartImageNode(t)
	apply := a.Background("apply", WriteWorkload(t, "job \"app\" {\ncount = 3\n%s}", imageAt(host, "app:1")))
	Eventually(t, "its progress", func() error {
		return cmp.Or(Contains(apply.Output()+apply.Log(), "fetching its image: ", "% of ", "trying again, since "+host+" answers 429"),
			Contains(a.Try("why", "app").Stdout, "starting: app-"))
	})
	close(shown)
	Must(t, cmp.Or(
		Equal(apply.Wait().Code, 0), Contains(a.Muster("logs", "app"), "one"),
		Equal([]int32{baseTries.Load(), topTries.Load()}, []int32{2, 2}), Equal(time.Duration(pause.Load()) >= time.Second, true),
	))
}

func TestAPullFromARegistryWithATokenServiceAndAStore(t *testing.T) {
	t.Parallel()
	store := startImageStore(t)
	platform := func(arch, version string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: ShellImage(t, map[string]string{"version": version}), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}}
	}
	store.push("app:1", mutate.AppendManifests(empty.Index, platform("other", "foreign"), platform(runtime.GOARCH, "native")))
	var issued atomic.Int32
	tokens := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" || r.FormValue("scope") != "repository:app:pull" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		token := issued.Add(1)
		if token == 1 {
			time.Sleep(5200 * time.Millisecond) // longer than a server has for any other call
		}
		fmt.Fprintf(w, `{"access_token": "%d"}`, token)
	}))
	t.Cleanup(tokens.Close)
	blobs := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the store has been sent the registry's token")
		}
		store.ServeHTTP(w, r)
	})
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token, isBlob := r.Header.Get("Authorization"), strings.Contains(r.URL.Path, "/blobs/"); {
		case !strings.HasPrefix(token, "Bearer ") || isBlob && token == "Bearer 2": // the node's first has expired by then
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s",service="test"`, tokens.URL))
			w.WriteHeader(http.StatusUnauthorized)
		case isBlob:
			http.Redirect(w, r, "http://"+blobs+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			_, _ = w.Write(store.answer(r).Body.Bytes()) // without the header that has the digest
		}
	}))
	t.Cleanup(front.Close)
	trusted := WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	a, image := StartServers(t, 1, WithEnv("SSL_CERT_FILE="+trusted))[0], imageAt(front.Listener.Addr().String(), "app:1")
	a.Muster("kv", "put", "login", "me:secret")
	Must(t, cmp.Or(
		Contains(outputOf(a, "app", image+`image_auth_kv = "login"`), "native"), Equal(issued.Load(), 3),
		Contains(failureOf(a, "anonymous", image), "denies access"),
	))
}

// behindLogin asks for a password, which may change.
func behindLogin(password func() string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password() {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func TestALoginIsReadAtEachPullAndGuardsTheCache(t *testing.T) {
	t.Parallel()
	store, private := startImageStore(t), ShellImage(t, map[string]string{"version": "private"})
	store.push("app:1", private)
	store.push("other:1", ShellImage(t, map[string]string{"version": "other"}))
	var (
		password      atomic.Pointer[string]
		baseDownloads atomic.Int32
	)
	base := blobOf(t, private, 0)
	host := serve(t, behindLogin(func() string { return *password.Load() }, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && path.Base(r.URL.Path) == base {
			baseDownloads.Add(1)
		}
		store.ServeHTTP(w, r)
	})))
	a := StartImageNode(t)
	rotate := func(to string) {
		password.Store(&to)
		a.Muster("kv", "put", "login", "me:"+to)
	}
	const login = "image_auth_kv = \"login\"\n"
	settings := imageAt(host, "app:1") + login + Script("sleep 600") + "grace = \"1ms\"\nshutdown_delay = \"0s\"\n"
	fleet := WriteWorkload(t, "fleet \"app\" {\n%s}", settings)
	rotate("first")
	a.Muster("drain", a.Name)
	a.Muster("apply", "-detach", fleet)
	rotate("second")
	a.Muster("drain", "-cancel", a.Name)
	Must(t, cmp.Or(Equal(a.AwaitReady("app", 1)[0].Revision, 1), Contains(a.Muster("apply", "-detach", fleet), "unchanged")))
	Must(t, cmp.Or(Contains(outputOf(a, "other", imageAt(host, "other:1")+login), "other"), Equal(baseDownloads.Load(), 1)))

	password.Store(new("unknown")) // what the node has, it starts without the registry
	a.Muster("scale", "app", "2")
	a.AwaitReady("app", 2)
	a.Muster("stop", "app")

	// A registry of the stranger's own has the private image's manifest and configuration, and says that it has any blob.
	secret, junk := blobOf(t, private, 1), TarGzOf(t, map[string]string{"version": "junk"})
	own := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == secret {
			_, _ = w.Write(junk)
		} else {
			store.ServeHTTP(w, r)
		}
	})
	digest, _ := private.Digest()
	Must(t, cmp.Or(
		Contains(failureOf(a, "by-digest", imageAt(host, "app@"+digest.String())), "denies access"),
		Contains(failureOf(a, "by-layer", imageAt(own, "app:1")), "layer 2: its digest is"),
	))
	a.AwaitReady("app", 0)
}

func TestMirrorsAndCredentialHelpers(t *testing.T) {
	t.Parallel()
	origin, mirrored := startImageStore(t), startImageStore(t)
	mirrored.push("copy/team/app:1", ShellImage(t, map[string]string{"version": "mirrored"}))
	original := ShellImage(t, map[string]string{"version": "original"})
	origin.push("team/app:2", original)
	origin.push("other/app:2", original)
	host := serve(t, behindLogin(func() string { return "helped" }, origin))
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the mirror has been sent the registry's login")
		}
		if r.URL.Path == "/v2/" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			mirrored.ServeHTTP(w, r)
		}
	})
	helper := WriteFile(t, "docker-credential-test", fmt.Sprintf("#!/bin/sh\n[ \"$1 $(cat)\" = 'get %s' ] && echo '{\"Username\": \"node\", \"Secret\": \"helped\"}'\n", host))
	Must(t, os.Chmod(helper, 0o755))
	a := StartServers(t, 1, WithEnv("PATH="+filepath.Dir(helper)+":"+os.Getenv("PATH")),
		WithFlags("-registry-mirror", host+"="+mirror+"/copy", "-registry-helper", host+"/team=test"))[0]
	a.Muster("kv", "put", "login", "me:wrong")
	Must(t, cmp.Or(
		Contains(outputOf(a, "mirrored", imageAt(host, "team/app:1")+`image_auth_kv = "login"`), "mirrored"),
		Contains(outputOf(a, "helped", imageAt(host, "team/app:2")), "original"),
		Contains(failureOf(a, "unhelped", imageAt(host, "other/app:2")), "registry "+host+" denies access", "mirror "+mirror+" has no image"),
	))
}
