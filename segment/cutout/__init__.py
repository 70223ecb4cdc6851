"""Cut-outs: finding a photo's subject, correcting it with clicks, and matting its edges."""
