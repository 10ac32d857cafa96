package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/content/unpack"
)

// pull gets the parts of one image.
//
// Anybody can write a private layer's ID into an image's configuration. So a layer that is in the
// store goes to an image only once that image's source has shown that it has the layer too.
type pull struct {
	Puller
	holder string
	// host is "" for an archive.
	host string
	from source
	// proven is set if an earlier pull has seen that for all layers.
	proven bool
}

type layer struct {
	index    int
	id       v1.Hash
	key, dir string
}

func (p *pull) config(ctx context.Context, key string) (config []byte, _ error) {
	if p.proven {
		dir, err := p.Store.Get(ctx, p.holder, key, "", nil) // it is there, and held
		if err != nil {
			return nil, err
		}
		return os.ReadFile(filepath.Join(dir, configName))
	}
	err := p.Progress.Retry(ctx, func() (err error) {
		config, err = p.from.config(ctx)
		return err
	})
	return config, err
}

// layers returns them from the top down.
func (p *pull) layers(ctx context.Context, ids []v1.Hash) (layers []*layer, _ error) {
	for index, id := range slices.Backward(ids) {
		// Of two copies the higher hides the lower, and overlayfs refuses both.
		if !slices.ContainsFunc(layers, func(l *layer) bool { return l.id == id }) {
			layers = append(layers, &layer{index: index, id: id, key: content.Key("layer", id.String())})
		}
	}
	if err := p.expect(ctx, layers); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(layersAtOnce)
	for _, l := range slices.Backward(layers) { // the lowest are usually the largest
		group.Go(func() error {
			if err := p.Progress.Retry(ctx, func() error { return p.get(ctx, l) }); err != nil {
				return fmt.Errorf("layer %d: %w", l.index+1, err)
			}
			return nil
		})
	}
	return layers, group.Wait()
}

// expect adds up the downloads, for the progress to be a share of.
func (p *pull) expect(ctx context.Context, layers []*layer) error {
	for _, l := range layers {
		if p.Store.Has(p.holder, l.key) {
			continue
		}
		err := p.Progress.Retry(ctx, func() error {
			size, err := p.from.size(ctx, l.index)
			p.Progress.Add(0, size)
			return err
		})
		if err != nil {
			return fmt.Errorf("layer %d: %w", l.index+1, err)
		}
	}
	return nil
}

func (p *pull) get(ctx context.Context, l *layer) (err error) {
	var origin string
	seen := p.proven
	l.dir, err = p.Store.Get(ctx, p.holder, l.key, p.host, func(ctx context.Context, dir string) (err error) {
		seen = true
		origin, err = p.fill(ctx, l, dir)
		return err
	})
	if err == nil && !seen {
		origin, err = p.prove(ctx, l)
	}
	if err != nil || origin == "" {
		return err
	}
	return p.Store.AddOrigin(l.key, origin)
}

// prove takes the word of a host that has served the layer before. From any other source it reads the whole.
func (p *pull) prove(ctx context.Context, l *layer) (origin string, _ error) {
	if origin, err := p.from.locate(ctx, l.index); err != nil || origin != "" && p.Store.HasOrigin(l.key, origin) {
		return origin, err
	}
	return p.read(ctx, l, io.Discard, func(io.Reader) error { return nil })
}

func (p *pull) fill(ctx context.Context, l *layer, dir string) (origin string, _ error) {
	meter := &content.Meter{Progress: p.Progress}
	origin, err := p.read(ctx, l, meter, func(archive io.Reader) error {
		files := filepath.Join(dir, filesName)
		if err := os.Mkdir(files, 0o755); err != nil {
			return err
		}
		implied, err := unpack.Layer(archive, files, p.Store.Limit)
		return cmp.Or(err, os.WriteFile(filepath.Join(dir, impliedName), []byte(strings.Join(implied, "\x00")), 0o600))
	})
	if err != nil {
		p.Progress.Add(-meter.Bytes, 0)
	}
	return origin, err
}

// read passes a layer to use, and then checks it against its ID. meter gets the bytes as they arrive.
func (p *pull) read(ctx context.Context, l *layer, meter io.Writer, use func(io.Reader) error) (origin string, _ error) {
	stream, origin, err := p.from.layer(ctx, l.index)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	archive, err := unpack.Decompress(io.TeeReader(stream, meter))
	if err != nil {
		return "", err
	}
	defer archive.Close()
	hash := sha256.New()
	if err := use(io.TeeReader(archive, hash)); err != nil {
		return "", err
	}
	if _, err := io.Copy(hash, io.LimitReader(archive, p.Store.Limit)); err != nil { // at least the padding after its last entry
		return "", err
	}
	if found := fmt.Sprintf("sha256:%x", hash.Sum(nil)); found != l.id.String() {
		return "", fmt.Errorf("its digest is %s, not %s", found, l.id)
	}
	return origin, nil
}
