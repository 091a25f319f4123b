package gather

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// drainLine matches what the MCO's controller logs when a node's drain fails or ends.
var drainLine = regexp.MustCompile(
	`\] node (\S+): (?:Drain failed\..*?Error message from drain: (.*)|operation successful)`)

// failedDrains returns, by node, the last error in the log of the MCO's controller for each drain that has not
// succeeded since. In a must-gather it is the only information about pods in users' namespaces.
func (d *directory) failedDrains() map[string]string {
	const container = "machine-config-controller"
	drains := map[string]string{}
	logs, _ := fs.Glob(d.sub(), path.Join(namespaced, cluster.MachineConfigNamespace, "pods", container+"-*", container,
		container, "logs", "current.log"))
	for _, log := range logs {
		text, _ := d.read(path.Join(d.roots[0], log)) // An unreadable log counts as empty.
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, "] node ") {
				continue
			}
			if m := drainLine.FindStringSubmatch(line); m != nil && m[2] != "" {
				drains[m[1]] = strings.TrimSpace(m[2])
			} else if m != nil {
				delete(drains, m[1])
			}
		}
	}
	return drains
}

// sub returns the first root as a file system, so that glob characters in the root's name are not interpreted.
func (d *directory) sub() fs.FS {
	root, _ := fs.Sub(d.files, d.roots[0]) // It fails only for a path that is not valid.
	return root
}
