package workerpool

import (
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// fitArchitecture gives the declared spec the release's boot image if the inherited one would not boot on its instance
// type, or returns why no Machine could become a node. The stamp is not updated, so a later release's image outdates no
// Machine.
func (z *zone) fitArchitecture(state *cluster.State, inherited machineapi.ProviderSpec) Note {
	if z.spec.SameArchitecture(inherited) {
		return Note{}
	}
	wanted := z.spec.Architecture()
	if payload := machineapi.PayloadArchitecture(state); payload != "" && payload != wanted {
		return notef(ReasonUnsupportedField, "the instance type is %s, and the cluster's release runs on %s only; "+
			"choose another type, or first run oc adm upgrade --to-multi-arch", wanted, payload)
	}
	if z.pinned {
		return Note{}
	}
	switch err := z.spec.UseReleaseImage(state, z.next.Inherited.Labels[machineapi.OSStreamLabel]); {
	case err == nil:
	case z.set != nil && z.bootsOn(specOf(&z.set.Spec.Template)):
		z.spec.KeepImage(specOf(&z.set.Spec.Template))
	default:
		return notef(ReasonNoBootImage, "the instance type is %s, which the inherited image is not, and %v; "+
			"name an image for it in spec.providerSpec", wanted, err)
	}
	return Note{}
}

// bootsOn reports whether the image of a live template would boot on the declared instance type.
func (z *zone) bootsOn(live machineapi.ProviderSpec) bool {
	inherited := decode(z.next.Inherited.ProviderSpec)
	_, liveImage := live.Image()
	_, inheritedImage := inherited.Image()
	return z.spec.SameArchitecture(live) && (liveImage != inheritedImage || z.spec.SameArchitecture(inherited))
}
