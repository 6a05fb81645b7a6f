/* The agent never unwinds, and these tables would be a tenth of its upload. The C runtime's start-up
   code refers to its own. */
SECTIONS {
  /DISCARD/ : { *(EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .eh_frame) }
} INSERT AFTER .text;
