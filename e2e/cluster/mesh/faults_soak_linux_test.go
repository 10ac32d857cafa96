//go:build soak

package mesh

import (
	"testing"
	"time"
)

func TestAMinuteWithoutServersFailsNoConnection(t *testing.T) { survivesFaults(t, time.Minute) }
