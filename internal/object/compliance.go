package object

// Compliance is an ACM policy's complianceType: how an object is applied to the live one.
type Compliance string

// The values of Compliance. The empty one stands for oc apply.
const (
	// MustHave merges into the live object, and removes nothing from it.
	MustHave Compliance = "musthave"
	// MustOnlyHave replaces the live object.
	MustOnlyHave Compliance = "mustonlyhave"
	// MustNotHave deletes the live object of that name.
	MustNotHave Compliance = "mustnothave"
)

// OnlyChecks reports whether a policy's object writes nothing even if enforced: it has no name, or asks only for a
// status.
func (o Manifest) OnlyChecks() bool {
	if o.Compliance != "" && o.GetName() == "" {
		return true
	}
	for key := range o.Object {
		if key != "apiVersion" && key != "kind" && key != "metadata" && key != "status" {
			return false
		}
	}
	return o.Compliance == MustHave && o.Object["status"] != nil && len(o.GetLabels())+len(o.GetAnnotations()) == 0
}
