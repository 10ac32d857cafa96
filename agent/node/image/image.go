// Package image brings OCI images into a node's store, each layer unpacked by
// itself so that images share it.
package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/content/unpack"
	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/structs"
)

const (
	configName = "config.json"
	// maxLayers is as many as Docker builds, and fit in a mount's options.
	maxLayers = 128
)

// Image is ready to run for as long as its holder is not released.
type Image struct {
	Config v1.Config
	// Layers lists their directories from the top down, and Keys their names in the store.
	Layers, Keys []string
}

// Puller gets images for one container.
type Puller struct {
	Store *content.Store
	// Roots are where archives may be.
	Roots structs.PathAccess
	// Login returns what the template's ImageAuthKV holds by now.
	Login    func() structs.Login
	Progress *content.Progress
}

// Pull returns the template's image. It asks a registry only for what the store lacks.
func (p Puller) Pull(ctx context.Context, holder string, t *structs.Template) (image *Image, err error) {
	if path, id, ok := t.ImageArchive(); ok {
		image, err = p.fromArchive(ctx, holder, path, id)
	} else {
		image, err = p.fromRegistry(ctx, holder, t)
	}
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", t.Image, err)
	}
	return image, nil
}

// source is where an image's parts come from. A layer may be compressed.
type source struct {
	config []byte
	layer  func(index int) (io.ReadCloser, error)
}

func layerOf(image v1.Image, index int) (io.ReadCloser, error) {
	layers, err := image.Layers()
	if err != nil || index >= len(layers) {
		return nil, cmp.Or(err, errMissingLayer)
	}
	return layers[index].Compressed()
}

func (p Puller) fromRegistry(ctx context.Context, holder string, t *structs.Template) (*Image, error) {
	ctx, cancel := context.WithTimeout(ctx, content.FillTimeout) // the library keeps the context that it is opened with
	defer cancel()
	open := sync.OnceValues(func() (v1.Image, error) { return registry.Open(ctx, t) })
	// The key covers the credentials, so that knowing a private image's digest is not enough to run it.
	user, password := t.ImageLogin().Split()
	key := fmt.Sprintf("image-%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{t.Image, t.Resolved.ImageDigest, user, password})))
	dir, err := p.Store.Get(ctx, holder, key, func(_ context.Context, dir string) error {
		image, err := open()
		if err != nil {
			return err
		}
		config, err := image.RawConfigFile()
		return cmp.Or(err, os.WriteFile(filepath.Join(dir, configName), config, 0o600))
	})
	if err != nil {
		return nil, err
	}
	config, err := os.ReadFile(filepath.Join(dir, configName))
	if err != nil {
		return nil, err
	}
	return p.assemble(ctx, holder, source{config: config, layer: func(index int) (io.ReadCloser, error) {
		image, err := open()
		if err != nil {
			return nil, err
		}
		return layerOf(image, index)
	}})
}

func (p Puller) fromArchive(ctx context.Context, holder, path, id string) (*Image, error) {
	file, err := hostpath.OpenRegular(p.Roots, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	from, err := archive{file}.source()
	if err != nil {
		return nil, err
	}
	if found := digestOf(from.config); id != "" && found != id {
		return nil, fmt.Errorf("its image ID is %s, not %s", found, id)
	}
	return p.assemble(ctx, holder, from)
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (p Puller) assemble(ctx context.Context, holder string, from source) (*Image, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(from.config))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read its configuration: %w", err)
	case cmp.Or(config.OS, "linux") != "linux" || cmp.Or(config.Architecture, runtime.GOARCH) != runtime.GOARCH:
		return nil, fmt.Errorf("it is built for %s/%s, and the node is linux/%s", config.OS, config.Architecture, runtime.GOARCH)
	case len(config.RootFS.DiffIDs) == 0 || len(config.RootFS.DiffIDs) > maxLayers:
		return nil, fmt.Errorf("it has %d layers, which is outside 1 to %d", len(config.RootFS.DiffIDs), maxLayers)
	}
	image := &Image{Config: config.Config}
	for index, id := range slices.Backward(config.RootFS.DiffIDs) {
		key := "layer-" + id.Hex
		if slices.Contains(image.Keys, key) { // the higher copy hides it, and overlayfs refuses both
			continue
		}
		dir, err := p.Store.Get(ctx, holder, key, func(_ context.Context, dir string) error { return p.unpackLayer(from, index, id, dir) })
		if err != nil {
			return nil, fmt.Errorf("layer %d: %w", index+1, err)
		}
		image.Layers, image.Keys = append(image.Layers, dir), append(image.Keys, key)
	}
	return image, nil
}

func (p Puller) unpackLayer(from source, index int, id v1.Hash, dir string) error {
	stream, err := from.layer(index)
	if err != nil {
		return err
	}
	defer stream.Close()
	layer, err := unpack.Decompress(stream)
	if err != nil {
		return err
	}
	defer layer.Close()
	hash := sha256.New()
	if err := unpack.Layer(io.TeeReader(layer, hash), dir, p.Store.Limit); err != nil {
		return err
	}
	if _, err := io.Copy(hash, io.LimitReader(layer, p.Store.Limit)); err != nil { // the padding after its last entry
		return err
	}
	if found := fmt.Sprintf("sha256:%x", hash.Sum(nil)); found != id.String() {
		return fmt.Errorf("its digest is %s, not %s", found, id)
	}
	return nil
}
