package helm

import (
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
)

var (
	testEvents  = []string{"test", "test-success"}
	otherEvents = []string{
		"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", "pre-rollback",
		"post-rollback",
	}
)

// HookEvents returns the events at which Helm applies an object, or nil if the object is not a Helm hook.
func HookEvents(obj object.Manifest) []string {
	list, isHook := obj.GetAnnotations()["helm.sh/hook"]
	if !isHook {
		return nil
	}
	events := strings.Split(strings.ToLower(list), ",")
	for i := range events {
		events[i] = strings.TrimSpace(events[i])
	}
	return events
}

// skips reports whether an object is a hook that is left out. Helm drops one with an event that it does not know.
func (r Release) skips(obj object.Manifest) bool {
	return !r.helm2 && slices.ContainsFunc(HookEvents(obj), func(event string) bool {
		if slices.Contains(testEvents, event) {
			return r.SkipHooks || r.SkipTests
		}
		return r.SkipHooks || !slices.Contains(otherEvents, event)
	})
}
