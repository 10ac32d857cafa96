package image

import (
	"context"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/muster-cluster/muster/server/registry"
)

// remote is the source of an image in a registry. It asks for the manifest only once something is missing.
type remote struct {
	*registry.Repository
	digest string

	mu     sync.Mutex
	loaded *v1.Manifest
}

func (r *remote) manifest(ctx context.Context) (_ *v1.Manifest, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.loaded == nil {
		r.loaded, err = r.Manifest(ctx, r.digest)
	}
	return r.loaded, err
}

func (r *remote) config(ctx context.Context) ([]byte, error) {
	manifest, err := r.manifest(ctx)
	if err != nil {
		return nil, err
	}
	return r.Config(ctx, manifest)
}

func (r *remote) describe(ctx context.Context, index int) (v1.Descriptor, error) {
	manifest, err := r.manifest(ctx)
	if err != nil {
		return v1.Descriptor{}, err
	} else if index >= len(manifest.Layers) {
		return v1.Descriptor{}, errMissingLayer
	}
	return manifest.Layers[index], nil
}

func (r *remote) size(ctx context.Context, index int) (int64, error) {
	blob, err := r.describe(ctx, index)
	return blob.Size, err
}

func (r *remote) layer(ctx context.Context, index int) (io.ReadCloser, string, error) {
	blob, err := r.describe(ctx, index)
	if err != nil {
		return nil, "", err
	}
	return r.Blob(ctx, blob.Digest)
}

func (r *remote) locate(ctx context.Context, index int) (string, error) {
	blob, err := r.describe(ctx, index)
	if err != nil {
		return "", err
	}
	return r.Locate(ctx, blob.Digest)
}
