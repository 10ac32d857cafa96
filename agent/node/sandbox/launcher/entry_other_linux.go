//go:build !amd64 && !arm64

package launcher

// Code returns nil, since there are no instructions for this processor.
func Code() []byte { return nil }
