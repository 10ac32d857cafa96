// Package registry talks to the registries of OCI images: for the leader, which pins
// a tag, and for nodes, which pull what it has pinned.
//
// A failure that may pass is a *download.Temporary.
package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/muster-cluster/muster/internal/download"
	"github.com/muster-cluster/muster/structs"
)

const (
	manifestTypes = string(types.OCIImageIndex + "," + types.OCIManifestSchema1 + "," + types.DockerManifestList + "," + types.DockerManifestSchema2)
	// MaxDocumentBytes bounds a manifest or a configuration.
	MaxDocumentBytes = 8 << 20
	maxIndexes       = 4
	// pinTries are few, since somebody waits.
	pinTries = 3
)

// Repository is where the versions of one image are. Several goroutines may use it.
type Repository struct {
	ref name.Reference
	// endpoints lists the mirrors, and last the registry.
	endpoints []*endpoint
}

// Open sends nothing. If the template names a key, login must return what that holds. No mirror is given that.
func (s Settings) Open(t *structs.Template, login func() structs.Login) (*Repository, error) {
	ref, err := name.ParseReference(t.Image)
	if err != nil {
		return nil, err
	}
	own, r := ref.Context(), &Repository{ref: ref}
	if inside := "/" + own.RepositoryStr(); path.Clean(inside) != inside { // it could step out of a helper's prefix
		return nil, fmt.Errorf(`%q cannot name a repository; write it without "..", "." or "//"`, own.RepositoryStr())
	}
	for _, mirror := range s.mirrors {
		if rest, ok := mirror.covers(own); ok {
			at, err := name.NewRepository(path.Join(mirror.value, rest))
			if err != nil {
				return nil, fmt.Errorf("-registry-mirror %s: %w", mirror.value, err)
			}
			r.endpoints = append(r.endpoints, &endpoint{Repository: at, isMirror: true, helper: s.helperOf(at)})
		}
	}
	last := &endpoint{Repository: own, helper: s.helperOf(own)}
	if t.ImageLoginName() != "" {
		last.login, last.helper = login, ""
	}
	r.endpoints = append(r.endpoints, last)
	return r, nil
}

// Host names the registry.
func (r *Repository) Host() string { return r.ref.Context().RegistryStr() }

// Access names the repository, and the operator's helpers with which it is read.
func (r *Repository) Access() string {
	access := []string{r.ref.Context().Name()}
	for _, e := range r.endpoints {
		if e.helper != "" {
			access = append(access, e.Name()+"="+e.helper)
		}
	}
	return strings.Join(access, " ")
}

// ask tries each endpoint until one serves, leaving for last those that have failed.
func (r *Repository) ask(what string, try func(*endpoint) error) error {
	failures := map[*endpoint]error{}
	for _, failed := range []bool{false, true} {
		for _, e := range r.endpoints {
			if failures[e] != nil || !failed && e.failed.Load() {
				continue
			}
			err := try(e)
			if e.failed.Store(err != nil); err == nil {
				return nil
			}
			failures[e] = e.explain(what, err)
		}
	}
	mirrors, own := r.endpoints[:len(r.endpoints)-1], r.endpoints[len(r.endpoints)-1]
	err := failures[own]
	_, final := errors.AsType[refused](err)
	for _, mirror := range mirrors {
		if final { // whether or not the mirror comes back
			err = fmt.Errorf("%w (%s)", err, failures[mirror].Error())
		} else {
			err = fmt.Errorf("%w (%w)", err, failures[mirror])
		}
	}
	return err
}

// Pin returns the digest that the template's image has now. It asks a registry only about a tag.
func (s Settings) Pin(ctx context.Context, t *structs.Template) (digest string, _ error) {
	r, err := s.Open(t, t.ImageLogin)
	if err != nil {
		return "", err
	} else if pinned, ok := r.ref.(name.Digest); ok {
		return pinned.DigestStr(), nil
	}
	err = download.Retry(ctx, pinTries, func(error) {}, func() error {
		return r.ask("image "+r.ref.Name(), func(e *endpoint) (err error) {
			ctx, cancel := e.limit(ctx)
			defer cancel()
			digest, err = e.digestOf(ctx, r.ref.Identifier())
			return err
		})
	})
	if _, temporary := errors.AsType[*download.Temporary](err); temporary || err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w; try again, or name the image by its digest", err)
	}
	return digest, err
}

// lookTimeout keeps a registry that is down from holding up an image that was named by its digest.
const lookTimeout = 5 * time.Second

// DeclaredVolumes returns the directories in which a pinned image says that it keeps data, or nil if that cannot be learnt now.
func (s Settings) DeclaredVolumes(ctx context.Context, t *structs.Template) map[string]struct{} {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	r, err := s.Open(t, t.ImageLogin)
	if err != nil {
		return nil
	}
	manifest, err := r.Manifest(ctx, t.Resolved.ImageDigest)
	if err != nil {
		return nil
	}
	var file v1.ConfigFile
	if raw, err := r.Config(ctx, manifest); err != nil || json.Unmarshal(raw, &file) != nil {
		return nil
	}
	return file.Config.Volumes
}

// digestOf begins with a HEAD, which Docker Hub does not count as a pull.
func (e *endpoint) digestOf(ctx context.Context, tag string) (string, error) {
	resp, err := e.request(ctx, http.MethodHead, "manifests", tag)
	if err == nil {
		resp.Body.Close()
		if digest, err := v1.NewHash(resp.Header.Get("Docker-Content-Digest")); err == nil && digest.Algorithm == "sha256" {
			return digest.String(), nil
		}
	} else if !refusesHead(err) {
		return "", err
	}
	manifest, err := e.read(ctx, "manifests", tag)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)), err
}

func refusesHead(err error) bool {
	refusal, answered := errors.AsType[*transport.Error](err)
	return answered && refusal.StatusCode != http.StatusUnauthorized && refusal.StatusCode != http.StatusNotFound
}

func (e *endpoint) read(ctx context.Context, kind, id string) ([]byte, error) {
	resp, err := e.request(ctx, http.MethodGet, kind, id)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxDocumentBytes+1))
	if len(data) > MaxDocumentBytes {
		return nil, fmt.Errorf("%s is larger than %s", id, structs.Bytes(MaxDocumentBytes))
	}
	return data, err
}

// document reads a manifest or a blob, and checks it against its digest.
func (r *Repository) document(ctx context.Context, what, kind string, digest v1.Hash) (data []byte, _ error) {
	err := r.ask(what, func(e *endpoint) error {
		hash, err := v1.Hasher(digest.Algorithm)
		if err != nil {
			return err
		}
		if data, err = e.read(ctx, kind, digest.String()); err != nil {
			return err
		}
		if hash.Write(data); hex.EncodeToString(hash.Sum(nil)) != digest.Hex {
			return fmt.Errorf("what it sends for %s has another digest", digest)
		}
		return nil
	})
	return data, err
}

// Manifest returns the one for this machine, of the image or the index that has a digest.
func (r *Repository) Manifest(ctx context.Context, pinned string) (*v1.Manifest, error) {
	digest, err := v1.NewHash(pinned)
	if err != nil {
		return nil, err
	}
	for range maxIndexes {
		data, err := r.document(ctx, "image "+r.ref.Context().Digest(digest.String()).Name(), "manifests", digest)
		if err != nil {
			return nil, err
		}
		var either struct {
			v1.Manifest
			Manifests []v1.Descriptor
		}
		switch err := json.Unmarshal(data, &either); {
		case err != nil:
			return nil, fmt.Errorf("read its manifest: %w", err)
		case either.Config.Digest != v1.Hash{}:
			return &either.Manifest, nil
		case len(either.Manifests) == 0:
			return nil, errors.New("its manifest is neither OCI's nor version 2 of Docker's; push it again with a newer tool")
		}
		fitting := slices.IndexFunc(either.Manifests, FitsMachine)
		if fitting < 0 {
			return nil, fmt.Errorf("it is built for %s, and the node is linux/%s",
				strings.Join(structs.Each(either.Manifests, func(d v1.Descriptor) string { return d.Platform.String() }), ", "), runtime.GOARCH)
		}
		digest = either.Manifests[fitting].Digest
	}
	return nil, errors.New("its indexes lead to no manifest")
}

// FitsMachine reports whether an entry of an index may run here.
func FitsMachine(d v1.Descriptor) bool {
	return d.Platform == nil || d.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})
}

// Config returns the configuration that a manifest names.
func (r *Repository) Config(ctx context.Context, manifest *v1.Manifest) ([]byte, error) {
	return r.document(ctx, "blob "+manifest.Config.Digest.String(), "blobs", manifest.Config.Digest)
}

// Blob opens one, which the caller must check. origin names it together with the host that serves it.
func (r *Repository) Blob(ctx context.Context, digest v1.Hash) (body io.ReadCloser, origin string, _ error) {
	err := r.ask("blob "+digest.String(), func(e *endpoint) error {
		resp, err := e.request(ctx, http.MethodGet, "blobs", digest.String()) //nolint:bodyclose // the caller does
		if err == nil {
			body, origin = blobBody{resp.Body, e}, e.originOf(digest)
		}
		return err
	})
	return body, origin, err
}

// Locate returns the origin that Blob would, or "" if that takes a download to learn.
func (r *Repository) Locate(ctx context.Context, digest v1.Hash) (origin string, _ error) {
	err := r.ask("blob "+digest.String(), func(e *endpoint) error {
		resp, err := e.request(ctx, http.MethodHead, "blobs", digest.String())
		if err == nil {
			origin = e.originOf(digest)
			resp.Body.Close()
		}
		return err
	})
	if _, temporary := errors.AsType[*download.Temporary](err); temporary {
		return "", err
	}
	return origin, nil
}

func (e *endpoint) originOf(digest v1.Hash) string { return e.RegistryStr() + "@" + digest.String() }

// blobBody has the next try go elsewhere if it is cut.
type blobBody struct {
	io.ReadCloser
	from *endpoint
}

func (b blobBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		b.from.failed.Store(true)
	}
	return n, err
}
