"""What follows the count in an assay: objects are filtered, and nuclei grown into cells."""
