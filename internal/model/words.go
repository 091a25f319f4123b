package model

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// MaxListed is the most names that a message lists.
const MaxListed = 5

// DescribeActions says what n nodes do for a list of actions, as in "restart chronyd.service".
func DescribeActions(n int, actions []string, drain bool) string {
	s := safetext.Plural(n, "s", "")
	if slices.Contains(actions, mco.Reboot) {
		return "reboot" + s
	}
	var steps, reloads, restarts []string
	if drain {
		steps = append(steps, "drain"+s)
	}
	for _, action := range actions {
		switch kind, service, _ := strings.Cut(action, ":"); kind {
		case mco.DaemonReload:
			reloads = append(reloads, "systemd")
		case mco.Special:
			reloads = append(reloads, "crio.service")
		case mco.Reload:
			reloads = append(reloads, service)
		case mco.Restart:
			restarts = append(restarts, service)
		}
	}
	if len(reloads) > 0 {
		steps = append(steps, "reload"+s+" "+safetext.List(Sorted(reloads), 2))
	}
	if len(restarts) > 0 {
		steps = append(steps, "restart"+s+" "+safetext.List(Sorted(restarts), 2))
	}
	if len(steps) == 0 {
		return "update" + s + " in place"
	}
	return safetext.List(steps, MaxListed)
}

// Sorted returns the names in order, each once. It is never nil.
func Sorted(names []string) []string { return sets.List(sets.New(names...)) }
