// Package device finds a node's GPUs, and reads what the Container Device Interface says that an image needs to use a device.
package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// queryTimeout allows for a driver that has to wake its GPUs.
const queryTimeout = 30 * time.Second

// FindNVIDIA returns the UUIDs of the machine's GPUs, and none if it has no nvidia-smi. Unlike a number, a UUID means the same to every program.
func FindNVIDIA(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	query := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader")
	query.WaitDelay = time.Second
	output, err := query.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w: %.200s", err, bytes.TrimSpace(output))
	}
	ids := strings.Fields(string(output))
	if slices.ContainsFunc(ids, func(id string) bool { return !strings.HasPrefix(id, "GPU-") }) {
		return nil, fmt.Errorf("nvidia-smi printed %.200q, which is no list of UUIDs", output)
	} else if err := (structs.Devices{structs.GPU: ids}).Validate(); err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w", err)
	}
	return ids, nil
}
