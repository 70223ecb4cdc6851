"""Writes the least that makes a CZI, ND2 or LIF file, as no library under a BSD licence does."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np


def _czi_segment(name, content):
    return struct.pack("<16sqq", name, len(content), len(content)) + content


def write_czi(path, tiles, xml="<Metadata/>", compression=0):
    """Each tile is its pixels, its start along each axis, and perhaps its time and reduction."""
    body, entries = b"", b""
    for pixels, start, *more in tiles:
        stamp, reduction = (*more, 1)[:2] if more else ("", 1)
        kind = {("u1", 2): 0, ("u2", 2): 1, ("u1", 3): 3}[pixels.dtype.str[1:], pixels.ndim]
        sides = {"X": pixels.shape[1], "Y": pixels.shape[0]}
        place = {"X": 0, "Y": 0} | start
        entry = struct.pack(
            "<2siqiiB5xi", b"DV", kind, 544 + len(body), 0, compression, reduction > 1, len(place)
        )
        for axis, at in place.items():
            size = sides[axis] * reduction if axis in sides else 1
            entry += struct.pack("<4siifi", axis.encode(), at, size, 0, sides.get(axis, 1))
        data = (pixels[..., ::-1] if pixels.ndim == 3 else pixels).tobytes()
        if compression == 6:  # with the low bytes first
            data = b"\3\1\1" + imagecodecs.zstd_encode(data[::2] + data[1::2])
        elif compression == 5:
            data = imagecodecs.zstd_encode(data)
        tags = (
            f"<METADATA><Tags><AcquisitionTime>{stamp}</AcquisitionTime></Tags></METADATA>".encode()
        )
        head = struct.pack("<iiq", len(tags), 0, len(data)) + entry.ljust(240, b"\0")
        body += _czi_segment(b"ZISRAWSUBBLOCK", head + tags + data)
        entries += entry
    directory = _czi_segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + entries)
    text = f"<ImageDocument>{xml}</ImageDocument>".encode()
    metadata = _czi_segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(text), 0) + text)
    places = 544 + len(body), 544 + len(body) + len(directory)
    header = struct.pack("<ii8x32xiqqiq", 1, 0, 0, *places, 0, 0).ljust(512, b"\0")
    Path(path).write_bytes(_czi_segment(b"ZISRAWFILE", header) + body + directory + metadata)


def _nd2_variant(values):
    found = b""
    for key, value in values.items():
        name = bytes([len(key) + 1]) + f"{key}\0".encode("utf-16-le")
        if isinstance(value, dict):
            inner = _nd2_variant(value)
            sizes = struct.pack("<IQ", len(value), 13 + len(name) + len(inner))
            found += b"\x0b" + name + sizes + inner + bytes(8 * len(value))
        elif isinstance(value, str):
            found += b"\x08" + name + f"{value}\0".encode("utf-16-le")
        else:
            code, form = {bool: (1, "<?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
            found += bytes([code]) + name + struct.pack(form, value)
    return found


def write_nd2(path, values, names, microns, z_step, times, taken=None):
    """`values` are 16 bits along time, positions, Z, Y, X and components. `times` are in ms."""
    points, positions, slices, rows, columns, components = values.shape
    frames = values.reshape(-1, rows, columns, components)[:taken]
    depth = {"eType": 4, "uLoopPars": {"uiCount": slices, "dZStep": float(z_step)}}
    stage = {"Points": {f"i{index}": {"dPosX": 0.0} for index in range(positions)}}
    stage = {"eType": 2, "uLoopPars": stage, "ppNextLevelEx": {"i0": depth}}
    timer = {"uiCount": points, "dStart": 0.0, "dPeriod": 1.0, "dDuration": 0.0}
    planes = {
        f"a{index}": {
            "pFluorescentProbe": {"m_sName": name},
            "sDescription": name,
            "uiCompCount": components // len(names),
        }
        for index, name in enumerate(names)
    }
    form = {
        "uiWidth": columns,
        "uiHeight": rows,
        "uiComp": components,
        "uiSequenceCount": len(frames),
    }
    form |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiWidthBytes": 2 * columns * components}
    picture = {
        "bCalibrated": bool(microns),
        "dCalibration": float(microns),
        "sPicturePlanes": {"uiCount": len(names), "sPlaneNew": planes},
    }
    loops = {"eType": 1, "uLoopPars": timer, "ppNextLevelEx": {"i0": stage}}
    chunks = {
        "ImageAttributesLV!": _nd2_variant({"SLxImageAttributes": form}),
        "ImageMetadataSeqLV|0!": _nd2_variant({"SLxPictureMetadata": picture}),
        "ImageMetadataLV!": _nd2_variant({"SLxExperiment": loops}),
        "CustomData|AcqTimesCache!": np.repeat(np.float64(times), positions * slices).tobytes(),
    }
    chunks |= {f"ImageDataSeq|{at}!": bytes(8) + each.tobytes() for at, each in enumerate(frames)}

    def chunk(name, content, room=4072):
        head = struct.pack("<IIQ", 0x0ABECEDA, room, len(content))
        return head + name.ljust(room, b"\0") + content

    content, listing = (
        chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32),
        b"",
    )
    for name, data in chunks.items():
        listing += name.encode() + struct.pack("<QQ", len(content), len(data))
        content += chunk(name.encode(), data)
    listing += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    Path(path).write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", listing, 32))


def write_lif(path, images):
    """Each image is 16-bit values with channels third from last, their dyes, and its other axes.

    An axis is Leica's number for it, its step and its unit.
    """
    elements, blocks = "", b""
    for number, (values, dyes, axes) in enumerate(images):
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="1"'
            f' Unit="" NameOfMeasuredQuantity="" LUTName="Red" IsLUTInverted="0" BitInc="0"'
            f' BytesInc="{index * values.strides[-3]}"><ChannelProperty><Key>DyeName</Key>'
            f"<Value>Leica/{dye}</Value></ChannelProperty></ChannelDescription>"
            for index, dye in enumerate(dyes)
        )
        others = [axis for axis in range(values.ndim) if axis != values.ndim - 3]
        dimensions = "".join(
            f'<DimensionDescription DimID="{code}" NumberOfElements="{values.shape[axis]}"'
            f' BitInc="0" Origin="0" Length="{step * (values.shape[axis] - 1)}" Unit="{unit}"'
            f' BytesInc="{values.strides[axis]}"/>'
            for axis, (code, step, unit) in zip(others, axes, strict=True)
        )
        elements += (
            f'<Element Name="Series{number}"><Data><Image><ImageDescription><Channels>{channels}'
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{values.nbytes}" MemoryBlockID="M{number}"/></Element>'
        )
        name = f"M{number}".encode("utf-16-le")
        head = struct.pack(
            "<IIBQBI", 0x70, 14 + len(name), 0x2A, values.nbytes, 0x2A, len(name) // 2
        )
        blocks += head + name + values.tobytes()
    root = f'<Element Name="project"><Data/><Children>{elements}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{root}</LMSDataContainerHeader>'.encode("utf-16-le")
    head = struct.pack("<IIBI", 0x70, 5 + len(xml), 0x2A, len(xml) // 2)
    Path(path).write_bytes(head + xml + blocks)
