"""Formats that are known but not read, each with a way to convert it."""

from pathlib import Path
from typing import NoReturn

from segment.errors import InputError

BIO_FORMATS = "convert it with Bio-Formats' `bfconvert IN OUT.ome.tif`"
VIPS = "convert it with `vips openslideload IN OUT.tif[tile,bigtiff]`"
GDAL = "convert it with `gdal_translate IN OUT.tif`"
ITK = "save it as NIfTI or NRRD in 3D Slicer"
HYPERSPY = "save it as TIFF with HyperSpy or Fiji"
PICTURE = "export it as PNG or TIFF"
# By their suffixes, as several of them pass for a TIFF or JPEG of a mere preview.
KINDS = {
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srw .raf .orf .rw2 .pef .3fr .iiq .x3f": (
        "a camera's raw file",
        "develop it first, as with `darktable-cli IN OUT.tif`",
    ),
    ".oib .oif .oir .vsi .ets": ("an Olympus image", BIO_FORMATS),
    ".ims": ("an Imaris image", BIO_FORMATS),
    ".zvi": ("a Zeiss AxioVision image", BIO_FORMATS),
    ".lei .xlef .lof": ("a Leica project", BIO_FORMATS),
    ".dv .r3d": ("a DeltaVision image", BIO_FORMATS),
    ".ics .ids": ("an ICS image", BIO_FORMATS),
    ".mrxs": ("a MIRAX slide", VIPS),
    ".vms .vmu": ("a Hamamatsu slide", VIPS),
    ".isyntax": ("a Philips slide", "convert it with `isyntax2raw`"),
    ".dm3 .dm4": ("a Gatan image", HYPERSPY),
    ".emd .ser .emi": ("an electron microscope's data file", HYPERSPY),
    ".mha .mhd": ("a MetaImage", ITK),
    ".mgh .mgz .mnc": ("a FreeSurfer or MINC scan", "convert it with `nib-convert IN OUT.nii.gz`"),
    ".img .hdr": ("an Analyze, ENVI or ERDAS image", f"{ITK}, or for a map {GDAL}"),
    ".ecw .sid .vrt .gpkg .nc .grib .grb2": ("a map", GDAL),
    ".h5 .hdf5": ("an HDF5 file", "save its array with h5py and `numpy.save`"),
    ".exr": ("an OpenEXR picture", PICTURE),
    ".pdf .svg .xcf .kra": ("a document or drawing", PICTURE),
}
UNREAD = {suffix: about for suffixes, about in KINDS.items() for suffix in suffixes.split()}


def why_unread(suffix: str) -> str:
    name, advice = UNREAD[suffix]
    return f"{name} is not read; {advice}"


def refuse(path: Path, options: object) -> NoReturn:
    raise InputError(why_unread(path.suffix.lower()))
