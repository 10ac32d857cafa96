//go:build !linux

package proxy

import (
	"errors"
	"log/slog"
)

// Main fails, since this system has no private networks.
func Main([]string) error { return errors.ErrUnsupported }

// Link does nothing here.
type Link struct{}

// NewLink returns such a one.
func NewLink(Home, *slog.Logger, func(Stats)) *Link { return &Link{} }

// Set fails.
func (*Link) Set(Entry) error { return errors.ErrUnsupported }

// Remove does nothing.
func (*Link) Remove(Key) {}

// Close does nothing.
func (*Link) Close() {}
