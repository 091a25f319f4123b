package gitsync

import (
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/gitsync/access"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// userCannot matches the refusal of a webhook that checks the user's permissions itself, such as ACM's.
var userCannot = regexp.MustCompile(`(?i)user "[^"]+" cannot `)

// prerequisites are the earlier writes of a run that can make a write succeed although its dry run failed.
type prerequisites struct {
	kinds      map[schema.GroupKind]bool
	namespaces map[string]bool
	others     []object.ID
	grants     bool
}

func (e *prerequisites) add(it *item) {
	if it.change == nil || it.stage >= stageOrdinary {
		return
	}
	if e.kinds == nil {
		e.kinds, e.namespaces = map[schema.GroupKind]bool{}, map[string]bool{}
	}
	switch kind := it.ref.GVK.GroupKind(); {
	case kind == crdKind:
		e.kinds[definedKind(it.Object)] = true
	case it.stage == stageDefinitions:
		e.namespaces[it.ref.Name] = it.change.Before == nil
	case kind.Group == rbacGroup:
		e.grants = true
		fallthrough
	case kind.Kind != "ConfigMap" && kind.Kind != "Secret":
		e.others = append(e.others, it.ref.ID())
	}
}

// deferralReason returns which earlier write an item's failed dry run depends on, or "" if none can fix the failure.
func (e *prerequisites) deferralReason(it *item) string {
	if e.kinds[it.ref.GVK.GroupKind()] {
		return "its CustomResourceDefinition comes with this run"
	}
	if !apierrors.IsNotFound(it.refusal) && !apierrors.IsForbidden(it.refusal) {
		return ""
	}
	switch {
	case e.namespaces[it.ref.Namespace]:
		return "its namespace comes with this run"
	case e.grants && (access.IsRefusal(it.refusal) || userCannot.MatchString(it.refusal.Error())):
		return "the account may get its permission from this run"
	}
	// Admission plug-ins name the missing object only in the message, after the first colon. A wrong guess only moves
	// the failure from the dry run to the write.
	message := it.refusal.Error()
	_, cause, cut := strings.Cut(message, ": ")
	if !cut {
		cause = message
	}
	for _, id := range e.others {
		if strings.Contains(cause, `"`+id.Name+`"`) || strings.Contains(cause, "name "+id.Name+" ") {
			return fmt.Sprintf("%s comes with this run", id)
		}
	}
	return ""
}
