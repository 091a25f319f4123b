package gitsync

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestARoleOfTheRunExcusesOnlyRefusalsByRBAC(t *testing.T) {
	for cause, excused := range map[string]bool{
		`User "robot" cannot patch resource "configmaps" in API group "" in the namespace "a"`: true,
		`user "robot" is attempting to grant RBAC permissions not currently held`:              true,
		`cannot set an ownerRef on a resource you can't delete`:                                true,
		`admission webhook "w" denied the request: user "robot" cannot update the field`:       true,
		`ValidatingAdmissionPolicy 'p' denied request: this field cannot be changed`:           false,
		`admission webhook "w" denied the request: RBAC objects need an owner`:                 false,
	} {
		refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "c", errors.New(cause))
		if why := (&prerequisites{grants: true}).deferralReason(&item{refusal: refusal}); (why != "") != excused {
			t.Errorf("%s: got %q", cause, why)
		}
	}
}
