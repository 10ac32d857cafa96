// Package registry talks to the registries of OCI images: for the leader, which pins
// a tag, and for nodes, which pull what it has pinned.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/muster-cluster/muster/structs"
)

// Pin returns the digest that the template's image has now. It asks the registry only about a tag.
func Pin(ctx context.Context, t *structs.Template) (string, error) {
	ref, err := name.ParseReference(t.Image)
	if err != nil {
		return "", err
	}
	if digest, ok := ref.(name.Digest); ok {
		return digest.DigestStr(), nil
	}
	found, err := remote.Head(ref, options(ctx, t)...)
	if err != nil {
		return "", explain(ref, err)
	}
	return found.Digest.String(), nil
}

// Open returns the pinned image for this machine. Whatever is read from it is checked against its digest.
func Open(ctx context.Context, t *structs.Template) (v1.Image, error) {
	ref, err := name.ParseReference(t.Image)
	if err != nil {
		return nil, err
	}
	ref = ref.Context().Digest(t.Resolved.ImageDigest)
	image, err := remote.Image(ref, append(options(ctx, t), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))...)
	if err != nil {
		return nil, explain(ref, err)
	}
	return image, nil
}

func options(ctx context.Context, t *structs.Template) []remote.Option {
	login := authn.Anonymous
	if user, password := t.ImageLogin().Split(); user != "" {
		login = &authn.Basic{Username: user, Password: password}
	}
	return []remote.Option{remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(encrypted{})}
}

// encrypted keeps the library from falling back to plain HTTP, as it would for any private address.
type encrypted struct{}

func (encrypted) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	if address, _ := netip.ParseAddr(host); req.URL.Scheme != "https" && host != "localhost" && !address.IsLoopback() {
		return nil, errors.New("a registry that is not on loopback must use HTTPS")
	}
	return remote.DefaultTransport.RoundTrip(req)
}

// explain leaves out the body of a refusal, since the address is the submitter's choice and may not be a registry's.
func explain(ref name.Reference, err error) error {
	registry := ref.Context().RegistryStr()
	refusal, answered := errors.AsType[*transport.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("registry %s has not answered in time; try again, or name the image by its digest", registry)
	case !answered:
		return fmt.Errorf("ask registry %s: %w", registry, err)
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		return fmt.Errorf("registry %s denies access to %s; check its name, and the credentials in image_auth_kv", registry, ref)
	case refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("registry %s has no image %s", registry, ref)
	}
	return fmt.Errorf("registry %s answers %d %s", registry, refusal.StatusCode, http.StatusText(refusal.StatusCode))
}
