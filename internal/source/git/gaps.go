package git

import (
	"fmt"
	"io/fs"
	"path"
)

// submoduleTarget is the target of the dangling symlink that represents a submodule in a checkout. git would create an
// empty directory, which would look as if all its files had been removed.
const submoduleTarget = ".git/submodule"

// MissingFilesError reports a submodule or broken symlink, whose files are missing from the checkout.
type MissingFilesError struct {
	Name      string
	Submodule bool
}

func (e *MissingFilesError) Error() string {
	if e.Submodule {
		return fmt.Sprintf("%s is a submodule, and those are not fetched; commit its files, or remove it", e.Name)
	}
	return fmt.Sprintf("%s is a link that leads to nothing in the repository; fix it, or remove it", e.Name)
}

// CheckMissing returns a *MissingFilesError if name, or a directory above it, is a submodule or a link that cannot be
// followed.
func CheckMissing(checkout fs.FS, name string) error {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if target, err := fs.ReadLink(checkout, name); err == nil {
			if _, err := fs.Stat(checkout, name); err != nil {
				return &MissingFilesError{Name: name, Submodule: target == submoduleTarget}
			}
		}
	}
	return nil
}
